#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/error.h"
#include "gen/cuda/backend.h"
#include "gen/cuda/loaders.h"
#include "gen/emit/cpp_printer.h"
#include "gen/emit/functions.h"
#include "gen/emit/interface.h"
#include "gen/lower/classify.h"
#include "gen/lower/transforms.h"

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

bool fits_32_bits(const Nest& nest) {
  return std::ranges::all_of(std::array{nest.value, nest.offset, nest.term, nest.a.value, nest.b.value},
                             [](const Expr& e) { return fits_32_bits(e); }) &&
         std::max(extent_of(nest.depth),
                  32 * extent_of(nest.part) *
                      (nest.term && nest.pattern != Pattern::contraction ? nest.outputs() : 1)) <=
             safe_in_32_bits.high;
}

std::vector<Nest> prepare(Lowered& lowered, Nest& nest, const Schedule& schedule) {
  std::vector<Nest> helpers;
  for (const auto& [operand, name] : {std::pair(&nest.a, "packed_a"), std::pair(&nest.b, "packed_b")}) {
    if (schedule.pack && loading_of(*operand, schedule.main_loop()).loader == Loader::threads)
      helpers.push_back(repack(lowered, *operand, name, 16 / size_of(operand->value->type)));
  }
  return helpers;
}

/// Writes one nest's struct and kernel, and notes what those need of the runtime.
class NestWriter {
 public:
  NestWriter(Kernel& kernel, Code& prelude, Code& runtime)
      : kernel_(kernel), prelude_(prelude), runtime_(runtime) {}

  void write(std::size_t number, const Schedule& schedule) {
    const Nest& nest = kernel_.lowered.nests[number];
    const std::string name = struct_name(kernel_, number);
    LaunchConfig& launch = kernel_.launches.emplace_back(launch_of(kernel_.lowered, nest, schedule));
    launch.kernel = fmt::format("{}_{}_{}", kernel_.entry_point(), number, nest.name);
    if (launch.blocks > INT32_MAX) throw Error("{} needs more blocks than a GPU can launch", nest.name);

    code_.line("\nstruct {} {{", name);
    code_.line("static constexpr int threads = {}, tile_m = {}, tile_n = {};", launch.threads,
               schedule.tile_m, schedule.tile_n);
    const std::string loop =
        nest.pattern == Pattern::contraction ? contraction(nest, schedule) : other_pattern(nest);
    code_.line("}};");

    std::vector<std::string> parameters;
    std::vector<std::string> names;
    for (const Buffer& buffer : kernel_.lowered.buffers) {
      parameters.push_back(declaration_of(buffer, "__restrict__ "));
      names.push_back(buffer.name);
    }
    std::string maps;
    if (launch.is_persistent) {
      parameters.insert(parameters.end(), {"GRID_CONSTANT TensorMap map_a", "GRID_CONSTANT TensorMap map_b"});
      maps = ", map_a, map_b";
    }
    code_.line("\n{}KERNEL({}) {}({}) {{", launch.is_persistent ? "PERSISTENT_" : "", launch.threads,
               launch.kernel, fmt::join(parameters, ", "));
    code_.line("{}<{}>(Tensors{{{}}}{});\n}}", loop, name, fmt::join(names, ", "), maps);
  }

  const std::string& text() const { return code_.text(); }
  const std::set<std::string>& instructions() const { return instructions_; }

 private:
  std::string other_pattern(const Nest& nest) {
    runtime_.paste("cuda/runtime/loops.cuh");
    const int width = cuda_run_width(kernel_.lowered, nest);
    const bool along_depth = nest.term && runs_along_depth(nest);
    emit_nest(kernel_.lowered, code_, nest, along_depth ? 1 : width, width, "store_run");
    if (nest.term) return along_depth ? "run_reduction_along_depth" : "run_reduction_of_runs";
    return nest.pattern == Pattern::map ? "run_map" : "run_transpose";
  }

  std::string contraction(const Nest& nest, const Schedule& s) {
    const Loop loop = s.main_loop();
    const std::string name = std::array{"", "fma", "mma", "wgmma"}[s.loop];
    runtime_.paste(fmt::format("cuda/runtime/{}.cuh", name));
    if (loop != Loop::fma)
      prelude_.paste(loop == Loop::mma ? "cuda/runtime/ptx_sm80.cuh" : "cuda/runtime/ptx_sm90.cuh");
    code_.line("static constexpr int tile_k = {}, warps_m = {}, warps_n = {}, stages = {}, band = {};",
               s.tile_k, s.warps_m, s.warps_n, s.stages, s.order);
    if (loop != Loop::fma) code_.line("using Element = {};", cpp_type(nest.a.value->type));
    emit_nest(kernel_.lowered, code_, nest, loop == Loop::fma ? 4 : 8, 0, "store_run");
    const Loading a = operand("A", nest, nest.a, s, s.tile_m);
    const Loading b = operand("B", nest, nest.b, s, s.tile_n);
    if (loop == Loop::wgmma) {
      kernel_.launches.back().maps = {a.map, b.map};
      instructions_.insert(
          wgmma_instruction(nest.a.value->type, s.tile_n, !a.is_depth_major, !b.is_depth_major));
    }
    return "run_" + name;
  }

  Loading operand(const char* name, const Nest& nest, const Operand& side, const Schedule& s, int tile_rows) {
    Loading loading = loading_of(side, s.main_loop());
    loading.map.box = {s.tile_k, loading.is_depth_major ? tile_rows : s.tile_k};
    const bool is_fma = s.main_loop() == Loop::fma;
    code_.line("\nstruct {} {{", name);
    code_.line("static constexpr Index rows = {};", extent_of(side.rows));
    code_.line("static constexpr int tile_rows = {};", tile_rows);
    code_.line("static constexpr bool is_depth_major = {};", loading.is_depth_major);
    if (!is_fma) {
      code_.line("static constexpr Loader loader = Loader::{};",
                 std::array{"threads", "cp_async", "tma"}[static_cast<std::size_t>(loading.loader)]);
    }
    if (loading.loader == Loader::threads) {
      const Type type = is_fma ? nest.sum_type() : side.value->type;
      emit_run(kernel_.lowered, code_, "read", coordinates_of(side),
               {loading.is_depth_major ? "k" : "row", 16 / size_of(type)}, side.value, type);
    } else if (loading.loader == Loader::cp_async) {
      const PlainRead read = plain_read(side.value).value();
      code_.line("static constexpr bool is_indirect = {};",
                 !find_all(read.offset(), Op::load).empty() || !find_all(read.offset(), Op::checked).empty());
      code_.line("static INLINE const Element* start(const Tensors& t) {{ return t.{}; }}",
                 kernel_.lowered.buffers[read.load->id].name);
      emit_address(kernel_.lowered, code_, side);
    }
    code_.line("}};");
    return loading;
  }

  Kernel& kernel_;
  Code& prelude_;
  Code& runtime_;
  Code code_;
  std::set<std::string> instructions_;
};

void emit(Kernel& kernel, const std::vector<Schedule>& schedules) {
  Code prelude;
  Code body;
  prelude.paste("cuda/runtime/ptx.cuh");
  const bool is_small =
      std::ranges::all_of(kernel.lowered.nests, [](const Nest& nest) { return fits_32_bits(nest); });
  body.line("\nusing Index = {};", is_small ? "int" : "long long");
  NestWriter writer(kernel, prelude, body);
  for (std::size_t i = 0; i < schedules.size(); ++i) writer.write(i, schedules[i]);
  body.line("\n// ---- The op ----");
  emit_tensors(body, kernel);

  kernel.prelude = fmt::format("{}{}", prelude.text(), fmt::join(writer.instructions(), ""));
  kernel.body = body.text() + writer.text();
  kernel.launcher = cuda_launcher(kernel);
  const bool needs_driver = std::ranges::any_of(kernel.launches, &LaunchConfig::is_persistent);
  kernel.heading =
      heading_of(kernel, fmt::format("Every pointer is a multiple of 16 bytes. Call {}. Build with:\n"
                                     "  nvcc -std=c++17 -gencode arch=compute_{},code={} -c FILE{}",
                                     kernel.entry_point(), kernel.target.name().substr(3),
                                     kernel.target.name(), needs_driver ? ", and link with -lcuda" : ""));
}

}  // namespace

const Backend cuda_backend{cuda_schedules, prepare, emit};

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
