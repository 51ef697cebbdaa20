#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/error.h"
#include "gen/cuda/backend.h"
#include "gen/emit/cpp_printer.h"
#include "gen/emit/functions.h"
#include "gen/emit/interface.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

/// Leaves room for coordinates and offsets that overshoot at an edge before they are tested.
constexpr Interval safe_in_32_bits{-(1 << 30), 1 << 30};

bool fits_32_bits(const Expr& e) {
  if (!e) return true;
  // An index from memory goes to its guard as it is.
  const bool is_guarded_read = e->op == Op::checked && e->operands[0]->op == Op::cast;
  if (is_guarded_read) return safe_in_32_bits.contains(e->range) && fits_32_bits(e->operands[0]->operands[0]);
  return safe_in_32_bits.contains(e->range) && std::ranges::all_of(e->operands, fits_32_bits);
}

bool has_small_indices(const Nest& nest) {
  return std::ranges::all_of(std::array{nest.value, nest.offset, nest.term, nest.a.value, nest.b.value},
                             fits_32_bits) &&
         std::max(extent_of(nest.depth),
                  32 * extent_of(nest.part) *
                      (nest.term && nest.pattern != Pattern::contraction ? nest.outputs() : 1)) <=
             safe_in_32_bits.high;
}

/// The nests' structs and kernels, and what they need of the runtime.
struct Sections {
  Code prelude, runtime, nests;
  std::set<std::string> instructions;
};

Loading emit_operand(Lowered& lowered, Code& code, const Nest& nest, const Operand& side, const Schedule& s) {
  const int tile_rows = &side == &nest.a ? s.tile_m : s.tile_n;
  Loading loading = loading_of(side, s.main_loop());
  loading.map.box = {s.tile_k, loading.is_depth_major ? tile_rows : s.tile_k};
  const bool is_fma = s.main_loop() == Loop::fma;
  code.line("\nstruct {} {{", &side == &nest.a ? "A" : "B");
  code.line("static constexpr Index rows = {};", extent_of(side.rows));
  code.line("static constexpr int tile_rows = {};", tile_rows);
  code.line("static constexpr bool is_depth_major = {};", loading.is_depth_major);
  constexpr std::array loaders{"threads", "cp_async", "tma"};
  if (!is_fma)
    code.line("static constexpr Loader loader = Loader::{};", loaders[static_cast<int>(loading.loader)]);
  if (loading.loader == Loader::threads) {
    const Type type = is_fma ? nest.sum_type() : side.value->type;
    emit_run(lowered, code, "read", coordinates_of(side),
             {loading.is_depth_major ? "k" : "row", 16 / size_of(type)}, side.value, type);
  } else if (loading.loader == Loader::cp_async) {
    const PlainRead read = plain_read(side.value).value();
    code.line("static constexpr bool is_indirect = {};",
              has_op(read.offset(), Op::load) || has_op(read.offset(), Op::checked));
    code.line("static INLINE const Element* start(const Tensors& t) {{ return t.{}; }}",
              lowered.buffers[read.load->id].name);
    emit_address(lowered, code, side);
  }
  code.line("}};");
  return loading;
}

void emit_contraction(Kernel& kernel, Sections& out, const Nest& nest, const Schedule& s) {
  const Loop loop = s.main_loop();
  out.runtime.paste(fmt::format("cuda/runtime/{}.cuh", loop_names[s.loop]));
  if (loop != Loop::fma)
    out.prelude.paste(loop == Loop::mma ? "cuda/runtime/ptx_sm80.cuh" : "cuda/runtime/ptx_sm90.cuh");
  out.nests.line("static constexpr int tile_k = {}, warps_m = {}, warps_n = {}, stages = {}, band = {};",
                 s.tile_k, s.warps_m, s.warps_n, s.stages, s.order);
  if (loop != Loop::fma) out.nests.line("using Element = {};", cpp_type(nest.a.value->type));
  emit_nest(kernel.lowered, out.nests, nest, loop == Loop::fma ? 4 : 8, 0, "store_run");
  const Loading a = emit_operand(kernel.lowered, out.nests, nest, nest.a, s);
  const Loading b = emit_operand(kernel.lowered, out.nests, nest, nest.b, s);
  if (loop != Loop::wgmma) return;
  kernel.launches.back().maps = {a.map, b.map};
  out.instructions.insert(
      wgmma_instruction(nest.a.value->type, s.tile_n, !a.is_depth_major, !b.is_depth_major));
}

void emit_struct_and_kernel(Kernel& kernel, Sections& out, std::size_t number, const Schedule& s) {
  const Nest& nest = kernel.lowered.nests[number];
  const std::string name = struct_name(kernel, number);
  LaunchConfig& launch = kernel.launches.emplace_back(launch_of(kernel.lowered, nest, s));
  launch.kernel = fmt::format("{}_{}_{}", kernel.entry_point(), number, nest.name);
  if (launch.blocks > INT32_MAX) throw Error("{} needs more blocks than a GPU can launch", nest.name);

  out.nests.line("\nstruct {} {{", name);
  out.nests.line("static constexpr int threads = {}, tile_m = {}, tile_n = {};", launch.threads, s.tile_m,
                 s.tile_n);
  if (nest.pattern == Pattern::contraction) {
    emit_contraction(kernel, out, nest, s);
  } else {
    out.runtime.paste("cuda/runtime/loops.cuh");
    const int width = cuda_run_width(kernel.lowered, nest);
    emit_nest(kernel.lowered, out.nests, nest, runs_along_depth(nest) ? 1 : width, width, "store_run");
  }
  out.nests.line("}};");

  const std::vector<Buffer>& buffers = kernel.lowered.buffers;
  auto parameters =
      transformed(buffers, [](const Buffer& each) { return declaration_of(each, "__restrict__ "); });
  if (launch.is_persistent)
    parameters.insert(parameters.end(), {"GRID_CONSTANT TensorMap map_a", "GRID_CONSTANT TensorMap map_b"});
  out.nests.line("\n{}KERNEL({}) {}({}) {{", launch.is_persistent ? "PERSISTENT_" : "", launch.threads,
                 launch.kernel, fmt::join(parameters, ", "));
  out.nests.line("run_{}<{}>(Tensors{{{}}}{});\n}}", s.loop ? loop_names[s.loop] : loop_of(nest), name,
                 fmt::join(transformed(buffers, &Buffer::name), ", "),
                 launch.is_persistent ? ", map_a, map_b" : "");
}

void emit_map(Code& code, const Kernel& kernel, const char* name, const TensorMap& map) {
  code.line("TensorMap {}{{}};", name);
  if (map.element_bytes == 0) return;
  code.line("if (!encode({}, (char*)t.{} + {}, {}, {{{}}}, {{{}}}, {{{}, 1}})) return cudaErrorInvalidValue;",
            name, kernel.lowered.buffers[map.buffer].name, map.byte_offset, map.element_bytes,
            fmt::join(map.extents, ", "), fmt::join(map.byte_strides, ", "), fmt::join(map.box, ", "));
}

void emit_launch(Code& code, const Kernel& kernel, const LaunchConfig& launch) {
  auto arguments =
      transformed(kernel.lowered.buffers, [](const Buffer& buffer) { return "t." + buffer.name; });
  std::string blocks = std::to_string(launch.blocks);
  if (launch.is_persistent) {
    code.line("{{");
    emit_map(code, kernel, "map_a", launch.maps[0]);
    emit_map(code, kernel, "map_b", launch.maps[1]);
    arguments.insert(arguments.end(), {"map_a", "map_b"});
    blocks = fmt::format("persistent_blocks({})", blocks);
  }
  if (launch.shared_bytes > 48 << 10)
    code.line("cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {});", launch.kernel,
              launch.shared_bytes);
  code.line("{}<<<{}, {}, {}, stream>>>({});", launch.kernel, blocks, launch.threads, launch.shared_bytes,
            fmt::join(arguments, ", "));
  if (launch.is_persistent) code.line("}}");
}

/// The host code that launches the nests through the CUDA runtime.
std::string launcher_of(const Kernel& kernel) {
  Code code;
  code.line("\n#ifndef __CUDACC_RTC__");
  if (std::ranges::any_of(kernel.launches, &LaunchConfig::is_persistent))
    code.paste("cuda/runtime/launch_sm90.cuh");
  emit_workspace_size(code, kernel);
  open_launcher(code, kernel, "cudaError_t", "", ", cudaStream_t stream");
  for (const LaunchConfig& launch : kernel.launches) emit_launch(code, kernel, launch);
  code.line("return cudaGetLastError();\n}}\n#endif");
  return code.take();
}

}  // namespace

void emit_cuda(Kernel& kernel, const std::vector<Schedule>& schedules) {
  Sections out;
  out.prelude.paste("cuda/runtime/ptx.cuh");
  const bool is_small = std::ranges::all_of(kernel.lowered.nests, has_small_indices);
  out.runtime.line("\nusing Index = {};", is_small ? "int" : "long long");
  for (std::size_t i = 0; i < schedules.size(); ++i) emit_struct_and_kernel(kernel, out, i, schedules[i]);
  out.runtime.line("\n// ---- The op ----");
  emit_tensors(out.runtime, kernel);

  kernel.prelude = fmt::format("{}{}", out.prelude.text(), fmt::join(out.instructions, ""));
  kernel.body = out.runtime.text() + out.nests.text();
  kernel.launcher = launcher_of(kernel);
  const bool needs_driver = std::ranges::any_of(kernel.launches, &LaunchConfig::is_persistent);
  kernel.heading =
      heading_of(kernel, fmt::format("Every pointer is a multiple of 16 bytes. Call {}. Build with:\n"
                                     "  nvcc -std=c++17 -gencode arch=compute_{},code={} -c FILE{}",
                                     kernel.entry_point(), kernel.target.name().substr(3),
                                     kernel.target.name(), needs_driver ? ", and link with -lcuda" : ""));
}

std::string wgmma_instruction(Type element, int columns, bool transposes_a, bool transposes_b) {
  const bool is_integer = element == Type::i8;
  const int sums = columns / 2;
  std::string registers;
  std::string operands;
  for (int i = 0; i < sums; ++i) {
    if (i > 0) registers += i % 16 == 0 ? ", \"\n        \"" : ", ";
    if (i > 0) operands += i % 4 == 0 ? ",\n          " : ", ";
    registers += fmt::format("%{}", i);
    operands += fmt::format("\"+{}\"(d[{}][{}])", is_integer ? 'r' : 'f', i / 4, i % 4);
  }
  std::string modifiers = is_integer ? "" : ", 1, 1";
  if (size_of(element) == 2) modifiers += fmt::format(", {:d}, {:d}", transposes_a, transposes_b);
  const std::string instruction =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{n}k{k}.{d}.{ab}.{ab}", fmt::arg("n", columns),
                  fmt::arg("k", 32 / size_of(element)), fmt::arg("d", is_integer ? "s32" : "f32"),
                  fmt::arg("ab", is_integer ? "s8" : name_of(element)));
  // The sums are the first operands of the asm statement, and its three inputs follow them.
  return fmt::format(R"(
template <>
struct Wgmma<{element}, {columns}, {transposes_a}, {transposes_b}> {{
  static INLINE void multiply({sum} (&d)[{fragments}][4], u64 a, u64 b, bool adds) {{
    asm volatile(
        "{{\n.reg .pred adds;\nsetp.ne.b32 adds, %{adds}, 0;\n"
        "{instruction} {{"
        "{registers}}}, %{a}, %{b}, adds{modifiers};\n}}"
        : {operands}
        : "l"(a), "l"(b), "r"(static_cast<int>(adds)));
  }}
}};
)",
                     fmt::arg("element", cpp_type(element)), fmt::arg("columns", columns),
                     fmt::arg("transposes_a", transposes_a), fmt::arg("transposes_b", transposes_b),
                     fmt::arg("sum", is_integer ? "int" : "float"), fmt::arg("fragments", columns / 8),
                     fmt::arg("instruction", instruction), fmt::arg("registers", registers),
                     fmt::arg("a", sums), fmt::arg("b", sums + 1), fmt::arg("adds", sums + 2),
                     fmt::arg("modifiers", modifiers), fmt::arg("operands", operands));
}

}  // namespace kprof::gen
