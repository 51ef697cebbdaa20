#include "gen/cuda/wgmma_costs.h"

#include <cmath>

#include "gen/cuda/tiles.h"

namespace kprof::gen::cuda {
namespace {

// Round figures for an H100. Cycles are those of one multiprocessor.
constexpr double cycles_per_column = 2;  // to multiply one slab for one step
constexpr double least_step_cycles = 160;
constexpr double port_bytes_per_cycle = 56;      // from L2 to one multiprocessor
constexpr double all_l2_bytes_per_cycle = 5000;  // to all of them
constexpr double partial_bytes_per_cycle = 32;
constexpr double latency_cycles = 1200;
constexpr double cluster_cycles = 800;  // to start one
constexpr double drain_cycles = 100;    // from the last wgmma to its sums
constexpr double threads_slowdown = 5, cp_async_slowdown = 1.5;

// Issue slots of a warp, as counted in the SASS: for each tile, and for each result that it stores.
constexpr double tile_slots = 40, staging_slots = 1, shuffling_slots = 4.5;

/// Of an operation on one f32, as counted in the SASS.
double slots_of(Op op) {
  switch (op) {
    case Op::constant:
    case Op::accumulator:
    case Op::axis:
    case Op::affine: return 0;
    case Op::cast: return 0.5;
    case Op::tanh: return 5;
    case Op::exp: return 8;
    case Op::erf: return 12;
    case Op::minimum:
    case Op::maximum:
    case Op::divide: return 3;
    default: return is_real_function(op) ? 20 : 1;
  }
}

double slots_of(const Expr& e, Exprs& seen) {
  if (is_among(seen, e)) return 0;
  seen.push_back(e);
  double slots = slots_of(e->op);
  for (const Expr& operand : e->operands) slots += e->op == Op::load ? 0 : slots_of(operand, seen);
  return slots;
}

double slowdown_of(const Loading& loading) {
  if (loading.is_by_tma()) return 1;
  return loading.loader == Loader::cp_async ? cp_async_slowdown : threads_slowdown;
}

}  // namespace

WgmmaCosts::WgmmaCosts(const Lowered& lowered, const Nest& nest, const Dataflow& flow,
                       const std::vector<Nest>& packing, const Target& target)
    : nest_(nest), flow_(flow), target_(target), memory_bytes_(bytes_moved_by(lowered, nest)) {
  Exprs seen;
  slots_per_result_ =
      slots_of(nest.sections.empty() ? nest.value : nest.sections[0].value, seen) / nest.products;
  for (const Nest& copy : packing) {
    if (!lowered.is_constant(copy.value))
      packing_cycles_ += launch_cycles + memory_cycles(2 * bytes_moved_by(lowered, copy), target);
  }
}

WgmmaCounts WgmmaCosts::counts(const Schedule& s, const BlockPlan& plan) const {
  const std::int64_t workers = target_.processors / plan.cluster();
  const std::int64_t steps = part_depth(nest_, s) / s.tile_k;
  const std::int64_t shared = s.stream_k ? plan.cluster_tiles % workers : 0;
  const std::int64_t sharers = std::min(workers, shared * s.stream_k);
  const std::int64_t whole = ceil_divide(plan.cluster_tiles - shared, workers);
  const double step_l2_bytes =
      line_bytes * (1.0 * plan.a_lines / plan.cluster_n + 1.0 * s.tile_n / plan.cluster_m);
  const double results = 1.0 * s.tile_m * s.tile_n / s.warps_m / warp_threads;
  return {.waves = real(plan.cluster_tiles) / real(workers),
          .steps = real(whole * steps + (shared ? ceil_divide(shared * steps, sharers) : 0)),
          .pieces = real(whole + (shared ? 1 : 0)),
          .helpers = shared ? real(ceil_divide(sharers, shared) - (sharers % shared == 0 ? 1 : 0)) : 0,
          .busy_blocks = real(std::min(workers, std::max(plan.cluster_tiles, sharers)) * plan.cluster()),
          .step_l2_bytes = step_l2_bytes,
          .l2_bytes = step_l2_bytes * real(plan.cluster_tiles * plan.cluster() * steps),
          .memory_bytes = memory_bytes_,
          .epilogue_slots = tile_slots + results * ((s.split ? 0 : slots_per_result_) +
                                                    (plan.staged_boxes ? staging_slots : shuffling_slots))};
}

double WgmmaCosts::step_cycles(const Schedule& s, const BlockPlan& plan, const WgmmaCounts& counts) const {
  const double slabs = 1.0 * s.tile_m / slab_rows;
  const double multiplying = slabs * s.tile_n * cycles_per_column;
  // A consumer of fp8 leaves the tensor cores to the other while it adds each slab's sums up.
  const double promoting =
      flow_.scales ? slabs * warpgroup_warps / s.warps_m * (s.tile_n * (cycles_per_column + 1) + drain_cycles)
                   : 0;
  const double lines = plan.a_lines + s.tile_n;
  const double shared = slabs * (slab_rows + s.tile_n) + lines / 2;
  const double loading = std::max(
      counts.step_l2_bytes * counts.busy_blocks / all_l2_bytes_per_cycle,
      line_bytes * (plan.a_lines * slowdown_of(flow_.a_loading) + s.tile_n * slowdown_of(flow_.b_loading)) /
          port_bytes_per_cycle);
  const double latency = latency_cycles / (s.stages - 1);
  return std::max({multiplying, promoting, shared, loading, latency, least_step_cycles}) +
         unhidden_share * (counts.step_l2_bytes / port_bytes_per_cycle + latency);
}

double WgmmaCosts::epilogue_cycles(const Schedule& s, const BlockPlan& plan,
                                   const WgmmaCounts& counts) const {
  const double waiting = flow_.addend && !plan.stages_addend ? latency_cycles * s.tile_n / 64 : 0;
  return counts.epilogue_slots * (1.0 * s.warps_m / warpgroup_warps + 0.5) + waiting +
         (plan.staged_boxes ? 3 * drain_cycles : memory_latency_cycles);
}

double WgmmaCosts::nanoseconds(const Schedule& s, const BlockPlan& plan) const {
  const WgmmaCounts work = counts(s, plan);
  const double multiplying = work.steps * step_cycles(s, plan, work);
  const double epilogue = epilogue_cycles(s, plan, work);
  const double busy = s.ping_pong
                          ? std::max(multiplying + epilogue, (multiplying + work.pieces * epilogue) / 2)
                          : multiplying + work.pieces * epilogue;
  const double sums_bytes =
      word_bytes * real(std::min<std::int64_t>(extent_of(nest_.rows), s.tile_m) * s.tile_n);
  const double fixing =
      s.stream_k ? 2 * latency_cycles + (1 + work.helpers) * sums_bytes / partial_bytes_per_cycle : 0;
  const double streaming = memory_cycles(work.memory_bytes, target_);
  double cycles = launch_cycles + packing_cycles_ + (s.cluster ? cluster_cycles : 0) + fixing +
                  std::max(busy, streaming) + unhidden_share * std::min(busy, streaming);
  if (s.split)
    cycles += launch_cycles + memory_cycles(2 * word_bytes * real(nest_.outputs()) * s.split, target_);
  return cycles * order_penalty(s) / cycles_per_ns;
}

}  // namespace kprof::gen::cuda
