#include "gen/cuda/wgmma_plan.h"

#include "gen/ir/build.h"

namespace kprof::gen::cuda {
namespace {

constexpr int shared_bytes_of_sm_90 = 227 << 10;
constexpr int swizzle_lines = 8;
constexpr int box_rows = 16, box_columns = 64, box_bytes = box_rows * line_bytes;
constexpr int stage_barrier_bytes = 16, other_barrier_bytes = 80;

std::optional<TensorMap> boxes_of(const Expr& read, const Nest& nest) {
  auto map = tensor_map_of(read, {nest.columns, nest.rows, nest.batch});
  if (map) map->box = {box_columns, box_rows};
  return map;
}

/// A staged epilogue also runs on sums beyond the edges, which must not reach a guard.
bool can_stage(const Lowered& lowered, const Nest& nest) {
  if (has_op(nest.value, Op::checked) || !nest.sections.empty() || nest.products > 1 || !nest.part.empty())
    return false;
  const Type type = lowered.buffers[nest.buffer].type;
  return is_float(type) && size_of(type) == 2 && extent_of(nest.columns) % (chunk_bytes / 2) == 0 &&
         !lowered.varies(nest.batch) && !lowered.varies(nest.rows);
}

/// The reads that `value` makes whatever its conditions say.
void gather_sure_reads(const Expr& value, Exprs& reads) {
  if (value->op == Op::load) return reads.push_back(value);
  const bool guards = value->op == Op::select || value->op == Op::both || value->op == Op::either;
  for (const Expr& operand : std::span(value->operands).first(guards ? 1 : value->operands.size()))
    gather_sure_reads(operand, reads);
}

}  // namespace

Dataflow::Dataflow(const Lowered& lowered, const Nest& nest)
    : scales(block_scales_of(lowered, nest)),
      a(scales ? scales->a.codes : nest.a),
      b(scales ? scales->b.codes : nest.b),
      a_loading(loading_of(lowered, a, Loader::tma)),
      b_loading(loading_of(lowered, b, Loader::tma)) {
  if (!can_stage(lowered, nest)) return;
  const Type type = lowered.buffers[nest.buffer].type;
  result = boxes_of(load(nest.buffer, type, {nest.offset}), nest);
  Exprs reads;
  gather_sure_reads(nest.value, reads);
  for (const Expr& read : reads) {
    const auto map = read->type == type && !nest.rows.empty() ? boxes_of(read, nest) : std::nullopt;
    if (map && !addend) std::tie(addend, addend_map) = std::pair(read, *map);
  }
}

BlockPlan::BlockPlan(const Dataflow& flow, const Nest& nest, const Schedule& s)
    : consumer_warps(s.ping_pong ? 2 * s.warps_m : s.warps_m), a_lines(s.tile_m) {
  if (s.cluster) (s.tile_n >= s.tile_m ? cluster_m : cluster_n) = s.cluster;
  const std::int64_t rows = extent_of(nest.rows);
  cluster_tiles = std::max(s.split, 1) * extent_of(nest.batch) *
                  ceil_divide(rows, std::int64_t{cluster_m} * s.tile_m) *
                  ceil_divide(extent_of(nest.columns), std::int64_t{cluster_n} * s.tile_n);
  if (s.tile_m == slab_rows && !s.cluster && flow.a_loading.is_by_tma() && flow.a_loading.is_depth_major)
    a_lines = static_cast<int>(std::min<std::int64_t>(round_up(rows, swizzle_lines), s.tile_m));

  const int stage_lines = a_lines + s.tile_n;
  boxes_at = line_bytes * ((s.stages - 1) * stage_lines + std::max(stage_lines, s.tile_m));
  const int barrier_bytes = s.stages * stage_barrier_bytes + other_barrier_bytes;
  if (flow.result && !s.split && s.tile_n % box_columns == 0) {
    const int room = (shared_bytes_of_sm_90 - boxes_at - barrier_bytes) / (consumer_warps * box_bytes);
    const int boxes = s.tile_m / s.warps_m / box_rows * (s.tile_n / box_columns);
    staged_boxes = std::clamp(room, 0, boxes);
    stages_addend = flow.addend && staged_boxes == boxes;
  }
  barriers_at = boxes_at + consumer_warps * staged_boxes * box_bytes;
  shared_bytes = barriers_at + barrier_bytes;
}

bool BlockPlan::fits() const { return shared_bytes <= shared_bytes_of_sm_90; }

}  // namespace kprof::gen::cuda
