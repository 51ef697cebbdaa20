#include "gen/lower/lower.h"

#include <algorithm>

#include "gen/ir/build.h"
#include "gen/lower/classify.h"
#include "gen/lower/fusion.h"
#include "gen/lower/low_bit.h"

namespace kprof::gen {
namespace {

std::vector<int*> buffers_written_by(Nest& nest) {
  std::vector<int*> written;
  if (nest.value) written.push_back(&nest.buffer);
  for (Store& section : nest.sections) written.push_back(&section.buffer);
  for (Store& store : nest.attention.statistics) written.push_back(&store.buffer);
  for (Pass& pass : nest.passes) {
    if (pass.buffer >= 0) written.push_back(&pass.buffer);
  }
  return written;
}

/// Those of the stages that fusion has made needless.
void drop_unused_buffers(Lowered& lowered) {
  std::set<int> used;
  for (Nest& nest : lowered.nests) {
    for (const int* buffer : buffers_written_by(nest)) used.insert(*buffer);
  }
  std::vector<int> new_ids;
  for (const Buffer& buffer : std::exchange(lowered.buffers, {})) {
    const bool stays = buffer.use != Buffer::Use::scratch || buffer.elements == 0 ||
                       used.contains(static_cast<int>(new_ids.size()));
    new_ids.push_back(static_cast<int>(lowered.buffers.size()));
    if (stays) lowered.buffers.push_back(buffer);
  }
  const std::function<Expr(const Expr&)> renumbered = [&](const Expr& e) {
    return e->op == Op::load ? load(new_ids[e->id], e->type, {rewrite(e->operands[0], renumbered)}) : nullptr;
  };
  for (Nest& nest : lowered.nests) {
    for (int* buffer : buffers_written_by(nest)) *buffer = new_ids[*buffer];
    for (Expr* e : exprs_of(nest)) *e = rewrite(*e, renumbered);
  }
}

}  // namespace

Lowered lower(const Program& program, bool keep_stages, int processors) {
  Lowered lowered{
      .tile_hints = program.tile_hints, .axis_count = program.axis_count, .capacity = program.capacity};
  Steps steps = steps_of(program, keep_stages, lowered);
  if (!keep_stages) {
    fuse_attention(lowered, steps);
    fuse_products(lowered, steps);
    fuse_projections(lowered, steps);
    fuse_rows(lowered, steps, processors);
  }
  for (const Step& step : steps) {
    Nest& nest = lowered.nests.emplace_back(step.fused ? *step.fused : classify(lowered, step.axes, step));
    mark_preparation(lowered, nest);
    find_low_bit(lowered, nest);
  }
  drop_unused_buffers(lowered);
  return lowered;
}

void mark_preparation(Lowered& lowered, Nest& nest) {
  const std::vector<int*> written = buffers_written_by(nest);
  const auto is_scratch = [&](const int* buffer) {
    return lowered.buffers[*buffer].use == Buffer::Use::scratch;
  };
  nest.prepares = !lowered.varies(nest.batch) && !lowered.varies(nest.rows) &&
                  std::ranges::all_of(written, is_scratch) &&
                  std::ranges::all_of(exprs_of(std::as_const(nest)),
                                      [&](const Expr& e) { return lowered.is_constant(e); });
  for (const int* buffer : written) lowered.buffers[*buffer].is_constant = nest.prepares;
}

}  // namespace kprof::gen
