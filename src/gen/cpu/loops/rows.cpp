#include "gen/cpu/main_loop.h"
#include "gen/emit/passes.h"
#include "gen/ir/build.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cpu {
namespace {

constexpr double worth_streaming = 8 << 20;  // bytes; less is better left in the cache for the next op
constexpr double penalty = 1.1;              // for each choice that is not the usual one

bool can_stream(const Lowered& lowered, const Nest& nest) {
  return std::ranges::none_of(nest.passes, [&](const Pass& pass) {
    return !pass.gives_scalar() && lowered.buffers[pass.buffer].use != Buffer::Use::output;
  });
}

/// A run is `tile_n` columns. Four vectors hide the latency of a sum.
Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates;
  if (nest.pattern != Pattern::rows) return candidates;
  const double cost = word_bytes * nest.work() / memory_bytes_per_cycle / cycles_per_ns / target.processors;
  const Pass& last = nest.passes.back();
  const bool is_large = lowered.capacity == 0 && last.buffer >= 0 &&
                        real(lowered.buffers[last.buffer].bytes()) >= worth_streaming;
  const int lanes = lanes_of(target);
  const std::int64_t widest = std::int64_t{4} * lanes;
  const int for_short_rows = nest.row_length() < widest / 2 ? 1 : 2;
  const int usual = nest.row_length() % widest == 0 || nest.row_length() > 16 * widest ? 4 : for_short_rows;
  for (const int vectors : {4, 2, 1}) {
    for (int stream = 0; stream <= (target.isa != Isa::portable && can_stream(lowered, nest) ? 1 : 0);
         ++stream) {
      candidates.push_back(
          {{.tile_n = vectors * lanes, .stream = stream},
           cost * (vectors == usual ? 1 : penalty) * ((stream != 0) == is_large ? 1 : penalty)});
    }
  }
  return candidates;
}

/// Each line of the row's own that a run of the first pass reads, or that the last one writes through the
/// cache.
Exprs lines_of_a_run(const Lowered& lowered, const Nest& nest, const Pass& first, const Schedule& schedule) {
  const int width = schedule.tile_n;
  Exprs places = find_all(first.term ? first.term : first.value, Op::load);
  if (const Pass& last = nest.passes.back(); !last.term && last.columns == first.columns && !schedule.stream)
    places.push_back(load(last.buffer, lowered.buffers[last.buffer].type, {last.offset}));
  Exprs lines;
  for (const Expr& read : places) {
    const Expr& offset = read->operands[0];
    if (!uses_any(offset, nest.rows) || !reads_along(read, first.columns) || has_op(offset, Op::load) ||
        has_op(offset, Op::checked))
      continue;
    for (int lane = 0; lane < width; lane += line_bytes / size_of(read->type))
      lines.push_back(load(read->id, read->type, {binary(Op::add, offset, index_constant(lane))}));
  }
  return lines;
}

Emitted emit(Lowered& lowered, Code& code, const Nest& nest, const Schedule& schedule, const Target& target) {
  const int width = schedule.tile_n;
  const int kept = kept_count(nest, Keeps::costly_values);
  const auto walks = [](const Pass& pass) { return !pass.columns.empty(); };
  const auto first = std::ranges::find_if(nest.passes, walks);
  const auto second = std::find_if(first + 1, nest.passes.end(), walks);
  emit_passes(lowered, code, nest, width, Keeps::costly_values, schedule.stream ? "stream_run" : "store_run");
  const auto is_in_place = [&](const Pass& pass) {
    return pass.buffer >= 0 && lowered.buffers[pass.buffer].use == Buffer::Use::in_place;
  };
  code.line("\nstatic constexpr bool keeps = {}, can_repeat = {};", kept > 0,
            std::ranges::none_of(nest.passes, is_in_place));
  code.line("static constexpr int fetching_pass = {};", second - nest.passes.begin());
  emit_prefetch(lowered, code, {{"row", nest.rows}, {"k", first->columns}},
                lines_of_a_run(lowered, nest, *first, schedule));
  emit_scratch(lowered, code, word_bytes * (kept > 0 ? kept * round_up(nest.row_length(), width) : width),
               threads_for(nest, target));
  return {"rows"};
}

}  // namespace

const MainLoop rows{"cpu/runtime/rows.h", schedules, nullptr, emit};

}  // namespace kprof::gen::cpu
