// The tests of the suites OnGpu and FusedOnGpu need one, and are skipped without it. scripts/gpu-check runs
// them.

#include <fstream>

#include "gen/cuda/backend.h"
#include "gen/emit/code.h"
#include "gen/emit/cpp_printer.h"
#include "gen/reference/npy.h"
#include "gen/reference/verify.h"
#include "gen/run/operands.h"
#include "os/environment.h"
#include "tests/gen/fused_cases.h"

namespace kprof::gen {
namespace {

struct Probe {
  const char* name;
  int least_sm;
  Type type;
  const char* call;
};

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
    {"tma", 90, Type::f16, "probe_tma(map, y)"},
    {"wgmma_f16", 90, Type::f16, "probe_wgmma<float, false>(x, y)"},
    {"wgmma_bf16_trans", 90, Type::bf16, "probe_wgmma<float, true>(x, y)"},
    {"wgmma_tf32", 90, Type::tf32, "probe_wgmma<float, false>(x, y)"},
    {"wgmma_i8", 90, Type::i8, "probe_wgmma<int, false>(x, y)"},
});

Kernel kernel_of(const Probe& probe, const Target& target) {
  constexpr std::string_view probe_text =
#include "intrinsic_probes.cuh.inc"
      ;
  Kernel kernel = gen::kernel_of(
      fmt::format("input X: {}[24576]  output Y[i in 8192]: i32 = 0\n", name_of(probe.type)), target.name());
  Code prelude;
  prelude.paste(
      fmt::format("cuda/runtime/ptx{}.cuh", probe.least_sm < 80 ? "" : fmt::format("_sm{}", probe.least_sm)));
  kernel.prelude = prelude.text();
  const bool transposes = std::string_view(probe.name).ends_with("trans");
  if (probe.least_sm == 90) kernel.prelude += wgmma_instruction(probe.type, 128, transposes, transposes);
  Code body;
  body.paste("cuda/runtime/runs.cuh");
  kernel.body = fmt::format(
      "{}#define PROBED_SM {}\n{}KERNEL(128) probe(const {}* x, int* y, GRID_CONSTANT TensorMap map) {{ {}; "
      "}}\n",
      body.text(), probe.least_sm, probe_text, cpp_type(probe.type), probe.call);
  kernel.launcher.clear();
  const TensorMap map{.element_bytes = probe.least_sm == 90 ? 2 : 0,
                      .extents = {70, 60, 2},
                      .byte_strides = {160, 9600},
                      .box = {64, 64}};
  kernel.launches = {{"probe", 1, 128, 32 << 10, false, {map}}};
  return kernel;
}

Array result_of(Device& device, const Kernel& kernel) {
  return evaluate(device, kernel, make_inputs(kernel.program, Data::small_integers, 1)).front();
}

TEST(IntrinsicProbes, CompileAndRunInTheEmulator) {
  for (const Probe& probe : probes) {
    const Kernel kernel = kernel_of(probe, parse_target("sm_90a"));
    compile(kernel);
    Emulator emulator;
    const Array result = result_of(emulator, kernel);
    EXPECT_GT(std::set(result.bytes.begin(), result.bytes.end()).size(), 3U) << probe.name;
  }
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    const std::string error = error_of([&] { gpu = open_gpu(); });
    if (!gpu) GTEST_SKIP() << error;
    target = gpu->facts().target;
  }

  void check_each_main_loop(const Case& each) {
    const Program program = program_of(each.text);
    std::set<int> loops;
    for (const Candidate& candidate : list_schedules(program, target)) {
      if (!loops.insert(candidate.schedule.loop).second) continue;
      EXPECT_EQ(mistake_of(*gpu, generate(program, target, candidate.schedule)), "")
          << each << ' ' << to_text(candidate.schedule);
    }
  }

  std::unique_ptr<Device> gpu;
  Target target;
};

TEST_F(OnGpu, EachInstructionDoesWhatTheEmulatorDoes) {
  for (const Probe& probe : probes) {
    if (probe.least_sm == 90 ? !target.has_wgmma : probe.least_sm > target.sm) continue;
    const Kernel kernel = kernel_of(probe, target);
    Emulator emulator;
    const Array real = result_of(*gpu, kernel);
    EXPECT_TRUE(real.bytes == result_of(emulator, kernel).bytes) << probe.name;
    if (const std::string_view folder = environment_value("KPROF_TEST_RESULTS"); !folder.empty()) {
      std::ofstream file(fmt::format("{}/{}.npy", folder, probe.name), std::ios::binary);
      write_npy(real, file);
    }
  }
}

TEST_F(OnGpu, EveryOpEqualsTheInterpreterUnderEachMainLoop) {
  for (const Case& each : all_cases()) check_each_main_loop(each);
}

TEST_F(OnGpu, DrawnShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(target.sm);
  for (int i = 0; i < 60; ++i) {
    const Kernel kernel = draw_kernel(random, i % 2 == 0 ? target.name() : fmt::format("sm_{}", target.sm));
    EXPECT_EQ(mistake_of(*gpu, kernel), "") << kernel.heading;
  }
}

TEST_F(OnGpu, LargeProblemsEqualTheInterpreter) {
  for (const char* text :
       {"matmul m=4096,n=4096,k=4096,dtype=bf16", "matmul m=16,n=4096,k=14336,tb=1,dtype=f16",
        "conv2d n=64,h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1,dtype=f16",
        "nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128"})
    EXPECT_EQ(mistake_of(*gpu, gen::kernel_of(text, target.name())), "") << text;
}

using FusedOnGpu = OnGpu;

TEST_F(FusedOnGpu, EveryOpEqualsTheInterpreterUnderEachMainLoop) {
  for (const FusedCase& each : fused_cases()) check_each_main_loop(each);
}

TEST_F(FusedOnGpu, DrawnShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(target.sm);
  for (int i = 0; i < 60; ++i) {
    const Program program = program_of(draw_fused_op(random));
    const Candidates all = filtered(list_schedules(program, target), std::not_fn(&Candidate::is_last_resort));
    const Kernel kernel = generate(program, target, all[random() % all.size()].schedule);
    EXPECT_EQ(mistake_of(*gpu, kernel), "") << kernel.heading;
  }
}

TEST_F(FusedOnGpu, LargeProblemsEqualTheInterpreter) {
  for (const char* text : {"attention batch=1,heads=8,kv_heads=2,queries=2048,d=128,causal=1,dtype=bf16",
                           "attention batch=1,heads=32,kv_heads=8,queries=1,keys=8192,d=128,dtype=f16",
                           "quantized_matmul outer=4,n=4096,k=4096,zeros=1,dtype=f16",
                           "softmax outer=256,n=50257", "layer_norm outer=4096,n=4096,dtype=bf16"})
    EXPECT_EQ(mistake_of(*gpu, gen::kernel_of(text, target.name())), "") << text;
}

}  // namespace
}  // namespace kprof::gen
