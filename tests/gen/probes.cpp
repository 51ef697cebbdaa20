#include "tests/gen/probes.h"

#include "gen/cuda/backend.h"
#include "gen/emit/code.h"
#include "gen/emit/cpp_printer.h"
#include "gen/reference/made_up_data.h"
#include "gen/run/operands.h"

namespace kprof::gen {
namespace {

using enum TensorMap::Element;

constexpr TensorMap boxes_of(int buffer) {
  return {buffer, 0, bits16, 3, {72, 60, 2}, {160, 9600}, {64, 64}};
}
constexpr TensorMap boxes = boxes_of(0);
constexpr TensorMap rounded_boxes{0, 0, tf32, 3, {40, 60, 2}, {160, 9600}, {32, 64}};
constexpr TensorMap windows{0,        0,      bits16,   4,      {72, 9, 6, 3}, {160, 1440, 8640},
                            {64, 64}, {2, 1}, {-1, -2}, {-1, 0}};

constexpr auto probes = std::to_array<Probe>({
    {"shuffle", 75, Type::f32, "probe_shuffle(x, y)"},
    {"conversions", 75, Type::f16, "probe_conversions(x, y)"},
    {"bits", 75, Type::f32, "probe_bits(x, y)"},
    {"pairs_f16", 80, Type::f16, "probe_pairs(x, y)"},
    {"pairs_bf16", 80, Type::bf16, "probe_pairs(x, y)"},
    {"cp_async", 80, Type::f32, "probe_cp_async(x, y)"},
    {"ldmatrix", 80, Type::f16, "probe_ldmatrix<false>(x, y)"},
    {"ldmatrix_trans", 80, Type::f16, "probe_ldmatrix<true>(x, y)"},
    {"mma_f16", 80, Type::f16, "probe_mma<float>(x, y)"},
    {"mma_bf16", 80, Type::bf16, "probe_mma<float>(x, y)"},
    {"mma_tf32", 80, Type::tf32, "probe_mma<float>(x, y)"},
    {"mma_i8", 80, Type::i8, "probe_mma<int>(x, y)"},
    {"stmatrix", 90, Type::f16, "probe_stmatrix(x, y)"},
    {"tma", 90, Type::f16, "probe_tma(map, y)", boxes},
    {"tma_tf32", 90, Type::tf32, "probe_tma(map, y)", rounded_boxes},
    {"tma_im2col", 90, Type::f16, "probe_im2col(map, y)", windows},
    {"tma_store", 90, Type::f16, "probe_tma_store(x, map)", boxes_of(1)},
    {"multicast", 90, Type::f16, "probe_multicast<false>(map, y)", boxes, 2, 2},
    {"multicast_im2col", 90, Type::f16, "probe_multicast<true>(map, y)", windows, 2, 2},
    {"flags", 90, Type::f16, "probe_flags(x, y)", {}, 2},
    {"wgmma_f16", 90, Type::f16, "probe_wgmma<float, false>(x, y)"},
    {"wgmma_bf16_trans", 90, Type::bf16, "probe_wgmma<float, true>(x, y)"},
    {"wgmma_tf32", 90, Type::tf32, "probe_wgmma<float, false>(x, y)"},
    {"wgmma_i8", 90, Type::i8, "probe_wgmma<int, false>(x, y)"},
    {"wgmma_e4m3", 90, Type::f8e4m3, "probe_wgmma<float, false>(x, y)"},
    {"wgmma_e5m2", 90, Type::f8e5m2, "probe_wgmma<float, false>(x, y)"},
});

}  // namespace

Kernel Probe::kernel(const Target& target) const {
  constexpr std::string_view probe_text =
#include "intrinsic_probes.cuh.inc"
      ;
  Kernel kernel = kernel_of(fmt::format("input X: {}[24576]  output Y[i in 8192]: i32 = 0\n", name_of(type)),
                            target.name());
  Code prelude;
  prelude.paste(fmt::format("cuda/runtime/ptx{}.cuh", least_sm < 80 ? "" : fmt::format("_sm{}", least_sm)));
  kernel.prelude = prelude.text();
  const bool transposes = std::string_view(name).ends_with("trans");
  if (least_sm == 90) kernel.prelude += wgmma_instruction(type, 128, transposes, transposes);
  Code body;
  body.paste("cuda/runtime/runs.cuh");
  kernel.body = fmt::format(
      "{}#define PROBED_SM {}\n{}KERNEL(128) {} probe(const {}* x, int* y, GRID_CONSTANT TensorMap map) {{ "
      "{}; }}\n",
      body.text(), least_sm, probe_text, cluster > 1 ? "CLUSTER(2)" : "", cpp_type(type), call);
  kernel.launcher.clear();
  kernel.launches = {{.kernel = "probe",
                      .blocks = blocks,
                      .threads = 128,
                      .shared_bytes = 32 << 10,
                      .maps = {map},
                      .cluster = cluster}};
  return kernel;
}

Array Probe::result_on(Device& device, const Kernel& kernel) const {
  std::vector<Array> inputs = make_inputs(kernel.program, Data::small_integers, 1);
  // Quarters of a tf32's last place, so that there are ties too.
  for (std::int64_t i = 0; map.element == tf32 && i < inputs[0].size(); ++i)
    inputs[0].set(i, std::copysign(1 + static_cast<double>(i % 61) * 0x1p-12, inputs[0].get(i)));
  return evaluate(device, kernel, inputs).front();
}

std::span<const Probe> all_probes() { return probes; }

}  // namespace kprof::gen
