#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gen/cpu/backend.h"
#include "gen/emit/functions.h"
#include "gen/emit/interface.h"
#include "gen/ir/build.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t cache_line = 64;

int threads_for(const Nest& nest, const Target& target) {
  constexpr double work_per_thread = 16384;  // less is done sooner than a thread wakes
  return static_cast<int>(std::clamp<double>(nest.work() / work_per_thread, 1, target.processors));
}

/// How A is cut into pieces that are contiguous, and that no step ends within.
std::int64_t piece_of(const Nest& nest, const Schedule& schedule) {
  const std::int64_t run = contiguous_depth(nest.a);
  return schedule.pack || run == extent_of(nest.depth) ? schedule.tile_k
                                                       : std::min<std::int64_t>(run, schedule.tile_k);
}

/// How much of B a register tile fetches ahead in four turns, so that the next part arrives as this one ends.
std::int64_t ahead_bytes(const Nest& nest, const Schedule& schedule) {
  const std::int64_t tiles_down =
      ceil_divide(std::min<std::int64_t>(schedule.tile_m, extent_of(nest.rows)), schedule.micro_m);
  return ceil_divide(std::int64_t{4} * schedule.micro_n * 4, tiles_down);
}

/// What the hardware's prefetchers cannot foresee: rows that an index picks, and the many short rows of a
/// tile.
Exprs worth_prefetching(const Lowered& lowered, const Nest& nest) {
  const auto is_indirect = [](const Expr& read) { return has_op(read->operands[0], Op::load); };
  if (nest.pattern == Pattern::reduction) return {};
  if (nest.pattern == Pattern::map) {
    const bool gathers_rows =
        nest.value->op == Op::load && is_indirect(nest.value) && reads_along(nest.value, nest.columns);
    return gathers_rows ? Exprs{nest.value} : Exprs();
  }
  Exprs places = find_all(nest.value, Op::load);
  std::erase_if(places, [&](const Expr& read) {
    const bool is_a_tile =
        !nest.rows.empty() && uses(read, nest.rows.back()) && uses(read, nest.columns.back());
    return !is_a_tile || is_indirect(read) || has_op(read, Op::checked) || has_op(read, Op::accumulator);
  });
  if (nest.term) places.push_back(load(nest.buffer, lowered.buffers[nest.buffer].type, {nest.offset}));
  return places;
}

void emit_operand(Lowered& lowered, Code& code, const Nest& nest, const char* name, const Operand& operand,
                  int lanes, bool stays_in_place) {
  const bool along_depth = is_depth_major(operand);
  code.line("\nstruct {} {{", name);
  code.line("static constexpr Index rows = {};", extent_of(operand.rows));
  code.line("static constexpr bool is_depth_major = {};", along_depth);
  if (stays_in_place) {
    emit_address(lowered, code, operand);
  } else {
    emit_run(lowered, code, "read", coordinates_of(operand),
             {along_depth ? "k" : "row", lanes, along_depth || &operand == &nest.b}, operand.value,
             nest.sum_type());
  }
  code.line("}};");
}

void emit_contraction(Lowered& lowered, Code& code, const Nest& nest, const Schedule& schedule,
                      const Target& target) {
  const int lanes = target.vector_bytes() / 4;
  const bool is_prepared = is_preparable(lowered, nest.b);
  const bool has_strips =
      extent_of(nest.rows) <= schedule.micro_m && schedule.micro_n % 16 == 0 && schedule.micro_n > 16;
  const std::int64_t depth = depth_in_words(nest, schedule);
  const std::int64_t piece = piece_of(nest, schedule);
  const std::int64_t step = round_up(schedule.tile_k, lanes);
  const std::int64_t a_stride = step + (step % 128 == 0 ? 16 : 0);  // or the rows would share cache sets
  code.line("\nstatic constexpr int micro_m = {}, micro_n = {};", schedule.micro_m, schedule.micro_n);
  code.line("static constexpr Index tile_k = {}, piece = {}, a_stride = {}, ahead_bytes = {};",
            schedule.tile_k, piece, a_stride, is_prepared && !has_strips ? ahead_bytes(nest, schedule) : 0);
  code.line("static constexpr bool packs_a = {}, has_pairs = {}, is_b_prepared = {}, walks_along_rows = {};",
            schedule.pack != 0, schedule.pack == pack_in_pairs, is_prepared, schedule.order != 0);

  const bool has_rows_in_place = !schedule.pack && extent_of(nest.a.rows) > schedule.micro_m;
  const auto row_stride =
      has_rows_in_place ? stride_along(plain_read(nest.a.value)->offset(), nest.a.rows.back()) : 0;
  code.line("static constexpr Index next_rows = {}, strip = {};", row_stride.value_or(0) * schedule.micro_m,
            has_strips ? 16 : schedule.micro_n);

  // The runtime asserts that its struct fits.
  const std::int64_t tile_m = schedule.tile_m;
  const std::int64_t elements = (schedule.tile_k < depth ? tile_m * schedule.tile_n : 0) +
                                (schedule.pack ? (tile_m + lanes) * a_stride : piece) +
                                (is_prepared ? 0 : schedule.tile_n * step);
  const std::int64_t bytes =
      round_up(4 * elements + 8 * tile_m * ceil_divide(schedule.tile_k, piece), cache_line) + 4 * cache_line;
  const int scratch = lowered.add_scratch("scratch", Type::i8, bytes * threads_for(nest, target));
  code.line("static constexpr Index scratch_bytes = {};", bytes);
  code.line("static INLINE i8* scratch(const Tensors& t) {{ return t.{}; }}", lowered.buffers[scratch].name);
  if (is_prepared) {
    const int prepared =
        lowered.add_scratch("prepared", nest.sum_type(),
                            extent_of(nest.batch) * round_up(extent_of(nest.columns), schedule.micro_n) *
                                ceil_divide(depth, schedule.tile_k) * step);
    code.line("static INLINE Sum* prepared_b(const Tensors& t) {{ return t.{}; }}",
              lowered.buffers[prepared].name);
  }
  emit_operand(lowered, code, nest, "A", nest.a, lanes, schedule.pack == 0);
  emit_operand(lowered, code, nest, "B", nest.b, lanes, false);
}

std::string launcher_of(const Kernel& kernel) {
  Code code;
  emit_workspace_size(code, kernel);
  for (const bool prepares : {true, false}) {
    open_launcher(code, kernel, "void", prepares ? "_prepare" : "", "");
    for (std::size_t i = 0; i < kernel.lowered.nests.size(); ++i) {
      const Nest& nest = kernel.lowered.nests[i];
      if (!prepares || (nest.pattern == Pattern::contraction && is_preparable(kernel.lowered, nest.b)))
        code.line("{}_{}<{}>(t);", prepares ? "prepare" : "run", loop_of(nest), struct_name(kernel, i));
    }
    code.line("}}");
  }
  return code.take();
}

}  // namespace

void emit_cpu(Kernel& kernel, const std::vector<Schedule>& schedules) {
  Lowered& lowered = kernel.lowered;
  Code code;
  Code nests;
  code.line("using Index = long;\nconstexpr int vector_bytes = {};", kernel.target.vector_bytes());
  code.paste("cpu/runtime/vectors.h");
  const std::string start = code.take();
  for (std::size_t i = 0; i < lowered.nests.size(); ++i) {
    const Nest& nest = lowered.nests[i];
    const Schedule& schedule = schedules[i];
    code.paste(nest.pattern == Pattern::contraction ? "cpu/runtime/contraction.h" : "cpu/runtime/loops.h");
    const int width = cpu_run_width(lowered, nest, kernel.target);
    const bool has_pairs = schedule.pack == pack_in_pairs;
    nests.line("\nstruct {}{} {{", struct_name(kernel, i), has_pairs ? "Unpaired" : "");
    nests.line("static constexpr int threads = {}, streams = {};", threads_for(nest, kernel.target),
               std::max(schedule.order, 1));
    nests.line("static constexpr Index tile_m = {}, tile_n = {};", schedule.tile_m, schedule.tile_n);
    emit_nest(lowered, nests, nest, width, width == 1 ? kernel.target.vector_bytes() : width,
              schedule.stream ? "stream_run" : "store_run");
    emit_prefetch(lowered, nests, nest, worth_prefetching(lowered, nest));
    if (nest.pattern == Pattern::contraction) emit_contraction(lowered, nests, nest, schedule, kernel.target);
    nests.line("}};");
    if (has_pairs) nests.line("using {0} = Paired<{0}Unpaired>;", struct_name(kernel, i));
  }
  Code tensors;
  emit_tensors(tensors, kernel);
  kernel.body = fmt::format(
      "\nnamespace {{\n\n{}\n// ---- The op's memory ----\n{}{}\n// ---- The op ----\n{}\n}}  // namespace\n",
      start, tensors.text(), code.text(), nests.text());
  kernel.launcher = launcher_of(kernel);
  kernel.heading = heading_of(
      kernel,
      fmt::format(
          "It starts at a multiple of 64 bytes. Call {0}_prepare once, and again when a constant input\n"
          "changes; then call {0} with the same workspace. Build with:\n  c++ {1} -c FILE",
          kernel.entry_point(), fmt::join(cpu_flags(kernel.target), " ")));
}

std::vector<std::string> cpu_flags(const Target& target) {
  std::vector<std::string> flags{
      "-std=c++17",         "-O3",          "-fopenmp",        "-fwrapv",
      "-ffp-contract=fast", "-fno-builtin", "-fno-math-errno", "-fno-trapping-math"};
  if (target.isa != Isa::portable) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mf16c"});
  if (target.isa >= Isa::avx512)
    flags.insert(flags.end(), {"-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"});
  if (target.isa >= Isa::avx512_bf16) flags.insert(flags.end(), {"-mavx512bf16", "-mavx512vnni"});
  return flags;
}

}  // namespace kprof::gen
