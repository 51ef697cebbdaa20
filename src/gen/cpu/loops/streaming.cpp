#include <algorithm>
#include <cmath>

#include "gen/cpu/main_loop.h"
#include "gen/emit/functions.h"
#include "gen/ir/build.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cpu {
namespace {

// A gain or a loss multiplies the time.
constexpr double worth_streaming = 1 << 20;
constexpr double streaming_gain = 0.7, streaming_loss = 1.3;
constexpr double best_streams_gain = 0.9, other_streams_gain = 0.95;
constexpr double task_setup_elements = 8, transpose_setup_rows = 4;
constexpr double usual_transpose_columns = 128, transpose_columns_penalty = 0.02;
constexpr std::int64_t depth_worth_splitting = 1024, enough_tasks_per_thread = 4;
constexpr double combining_ns = 1000;

int run_width(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern == Pattern::reduction) return runs_along_depth(nest) ? 1 : target.vector_bytes();
  return line_bytes / size_of(lowered.buffers[nest.buffer].type);
}

Exprs large_reads(const Nest& nest) {
  return filtered(find_all(nest.term ? nest.term : nest.value, Op::load), [&](const Expr& read) {
    return real(extent_of(find_all(read, Op::axis))) >= nest.work() / 2;
  });
}

/// Rounding to bf16 takes several instructions, and an exp many.
bool computes_much(const Lowered& lowered, const Nest& nest) {
  const bool rounds = lowered.buffers[nest.buffer].type == Type::bf16 && nest.value->op == Op::cast;
  return nest.pattern == Pattern::map &&
         (rounds || std::ranges::any_of(std::array{Op::exp, Op::tanh, Op::erf},
                                        [&](Op op) { return has_op(nest.value, op); }));
}

/// About four streams of reads make the most of one core's prefetchers, unless arithmetic sets the pace.
void add_streams(const Lowered& lowered, const Nest& nest, Candidates& candidates) {
  const int usual = large_reads(nest).size() > 1 ? 2 : 4;
  const double crowding = computes_much(lowered, nest) ? streaming_loss : 1;
  for (const auto& [schedule, cost, is_last_resort] : Candidates(candidates)) {
    for (const int streams : {2, 4}) {
      candidates.push_back(
          {schedule, cost * crowding * (streams == usual ? best_streams_gain : other_streams_gain)});
      candidates.back().schedule.order = streams;
    }
  }
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern > Pattern::reduction) return {};
  const int width = run_width(lowered, nest, target);
  const double written = real(nest.outputs()) * size_of(lowered.buffers[nest.buffer].type);
  const double cost =
      (written + word_bytes * nest.work()) / memory_bytes_per_cycle / cycles_per_ns / target.processors;
  const std::int64_t rows = extent_of(nest.rows);
  const std::int64_t columns = extent_of(nest.columns);
  const bool turns = nest.pattern == Pattern::transpose;
  const bool has_whole_lines = columns % width == 0 || rows == 1;
  const bool streaming_pays = written >= worth_streaming && has_whole_lines && lowered.capacity == 0 &&
                              lowered.buffers[nest.buffer].use == Buffer::Use::output;
  const double streaming_factor = streaming_pays ? streaming_gain : streaming_loss;

  Candidates candidates;
  for (const int tile_m : turns ? even_tiles(rows, width, {32, 128, 256}) : std::set{0}) {
    for (const int tile_n : turns ? even_tiles(columns, width, {16, 64, 128, 256})
                                  : even_tiles(columns, width, {256, 2048, 16384})) {
      const std::int64_t tasks =
          extent_of(nest.batch) * ceil_divide(rows, std::max(tile_m, 1)) * ceil_divide(columns, tile_n);
      const double shape =
          turns ? 1 + transpose_setup_rows / tile_m +
                      transpose_columns_penalty * std::abs(std::log2(tile_n / usual_transpose_columns))
                : 1 + task_setup_elements / tile_n;
      Schedule s{.tile_m = tile_m, .tile_n = tile_n};
      candidates.push_back({s, cost * shape * imbalance(tasks, target)});
      if (nest.term && extent_of(nest.depth) > depth_worth_splitting &&
          tasks < enough_tasks_per_thread * target.processors) {
        s.tile_k = target.vector_bytes();
        s.split = target.processors;
        if (s.split > 1 && is_even_split(nest, s)) candidates.push_back({s, cost * shape + combining_ns});
      } else if (!nest.term && target.isa != Isa::portable) {
        s.stream = 1;
        candidates.push_back({s, candidates.back().cost * streaming_factor});
      }
    }
  }
  if (!turns && nest.work() >= worth_streaming / 4) add_streams(lowered, nest, candidates);
  return candidates;
}

bool gathers_rows(const Nest& nest) {
  return nest.pattern == Pattern::map && nest.value->op == Op::load &&
         has_op(nest.value->operands[0], Op::load) && reads_along(nest.value, nest.columns);
}

/// What the hardware's prefetchers cannot foresee: rows that an index picks, and the short rows of a tile.
/// They also fall behind a map that computes much.
Exprs worth_prefetching(const Lowered& lowered, const Nest& nest) {
  constexpr int bytes_ahead = 4096;
  if (nest.pattern == Pattern::transpose) return tiles_read_by(nest);
  if (gathers_rows(nest)) return {nest.value};
  Exprs ahead;
  for (const Expr& read : computes_much(lowered, nest) ? large_reads(nest) : Exprs()) {
    const Expr& offset = read->operands[0];
    if (!reads_along(read, nest.columns) || has_op(offset, Op::load) || has_op(offset, Op::checked)) continue;
    ahead.push_back(load(read->id, read->type,
                         {binary(Op::add, offset, index_constant(bytes_ahead / size_of(read->type)))}));
  }
  return ahead;
}

Emitted emit(Lowered& lowered, Code& code, const Nest& nest, const Schedule& schedule, const Target& target) {
  const int width = run_width(lowered, nest, target);
  code.line("static constexpr int streams = {};", std::max(schedule.order, 1));
  code.line("static constexpr bool gathers_rows = {};", gathers_rows(nest));
  emit_nest(lowered, code, nest, width, width == 1 ? target.vector_bytes() : width,
            schedule.stream ? "stream_run" : "store_run");
  emit_prefetch(lowered, code, coordinates_of_results(nest), worth_prefetching(lowered, nest));
  return {loop_of(nest)};
}

}  // namespace

const MainLoop streaming{"cpu/runtime/streaming.h", schedules, nullptr, emit};

}  // namespace kprof::gen::cpu
