#include "gen/cuda/wgmma_schedules.h"

#include <array>
#include <cmath>

#include "gen/cuda/backend.h"
#include "gen/cuda/tiles.h"
#include "gen/cuda/wgmma_costs.h"
#include "gen/cuda/window.h"

namespace kprof::gen::cuda {
namespace {

struct Shape {
  int tile_m, tile_n, warps_m, ping_pong = 0;
};

constexpr auto shapes = std::to_array<Shape>({{128, 256, 8},
                                              {256, 128, 8},
                                              {128, 192, 8},
                                              {128, 128, 8},
                                              {256, 64, 8},
                                              {128, 64, 8},
                                              {64, 256, 4},
                                              {64, 128, 4},
                                              {64, 64, 4},
                                              {64, 32, 4},
                                              {128, 192, 4, 1},
                                              {128, 128, 4, 1},
                                              {64, 256, 4, 1},
                                              {256, 64, 4, 1},
                                              {128, 64, 4, 1},
                                              {64, 128, 4, 1}});
constexpr int roomy_sums = 128, most_sums = 192;  // of a thread
constexpr int most_gathered_rows = 192;
constexpr std::int64_t most_shared_steps = 1 << 15;  // so that stream-K counts in 32 bits

/// One packing of a nest.
class Lister {
 public:
  Lister(Lowered lowered, Nest nest, const Target& target, int pack)
      : lowered_(std::move(lowered)),
        nest_(std::move(nest)),
        target_(target),
        pack_(pack),
        packing_(pack
                     ? repack_operands(lowered_, nest_, {.loop = static_cast<int>(Loop::wgmma), .pack = pack})
                     : std::vector<Nest>()),
        flow_(lowered_, nest_),
        costs_(lowered_, nest_, flow_, packing_, target) {}

  void add_all(Candidates& candidates, bool is_last_resort) const {
    for (const Shape& shape : shapes) {
      for (const int stages : {2, 3, 4, 5, 6, 8, 12, 24}) {
        const Schedule s{.tile_m = shape.tile_m,
                         .tile_n = shape.tile_n,
                         .tile_k = line_bytes / size_of(flow_.a.value->type),
                         .warps_m = shape.warps_m,
                         .warps_n = 1,
                         .stages = stages,
                         .pack = pack_,
                         .ping_pong = shape.ping_pong};
        if (!suits(s)) continue;
        for (const Schedule& shared : ways_to_share(s)) add_orders(candidates, shared, is_last_resort);
      }
    }
  }

 private:
  BlockPlan plan_of(const Schedule& s) const { return {flow_, nest_, s}; }

  bool suits(const Schedule& s) const {
    // An operand that tensor cores turn themselves comes in whole lines of 16-bit elements.
    if (!flow_.b_loading.is_depth_major && s.tile_n % (line_bytes / 2) != 0) return false;
    if (s.ping_pong && (flow_.scales || s.stages < 3)) return false;
    // A producer that gathers so many rows has no registers left to count pieces with.
    if (s.stream_k && flow_.gathers() && std::max(s.tile_m, s.tile_n) > most_gathered_rows) return false;
    const BlockPlan plan = plan_of(s);
    const int sums = s.tile_m / s.warps_m * s.tile_n / warp_threads + (flow_.scales ? s.tile_n / 2 : 0);
    return plan.fits() && sums <= (is_lean(s, plan) ? most_sums : roomy_sums);
  }

  /// Whether little but the sums needs a consumer's registers. Under fp8, some are free again by the
  /// epilogue.
  bool is_lean(const Schedule& s, const BlockPlan& plan) const {
    const bool reads_plainly =
        !flow_.addend && (!has_op(nest_.value, Op::load) || extent_of(nest_.columns) % s.tile_n == 0);
    return !flow_.gathers() && plan.staged_boxes > 0 && !s.stream_k && (flow_.scales || reads_plainly);
  }

  /// Among blocks. Only deep rings get the ways that need no second kernel.
  std::vector<Schedule> ways_to_share(const Schedule& plain) const {
    std::vector<Schedule> ways{plain};
    for (Schedule s = plain; const int split : splits) {
      s.split = split;
      if (!s.ping_pong && pack_ != stacking_pack && s.stages <= 8 && suits(s) && is_even_split(nest_, s) &&
          tile_count(nest_, s) <= max_split_waves * target_.processors)
        ways.push_back(s);
    }
    if (plain.stages < 3) return ways;
    for (Schedule s = plain; const int cluster : {0, 2}) {
      s.cluster = cluster;
      s.stream_k = 0;
      if (cluster && !suits_clusters(s)) continue;
      if (cluster) ways.push_back(s);
      for (s.stream_k = 2; s.stream_k <= 8 && suits_stream_k(s); s.stream_k *= 2) ways.push_back(s);
    }
    return ways;
  }

  bool suits_clusters(const Schedule& s) const {
    const bool has_pairs =
        plan_of(s).cluster_m > 1 ? extent_of(nest_.rows) > s.tile_m : extent_of(nest_.columns) > s.tile_n;
    return !flow_.gathers() && has_pairs && target_.processors >= s.cluster && suits(s);
  }

  /// It must bring in more workers than half as much sharing would.
  bool suits_stream_k(const Schedule& s) const {
    const BlockPlan plan = plan_of(s);
    const std::int64_t workers = target_.processors / plan.cluster();
    const std::int64_t left_over = plan.cluster_tiles % workers;
    const std::int64_t steps = ceil_divide(extent_of(nest_.depth), s.tile_k);
    return !lowered_.varies(nest_.batch) && !lowered_.varies(nest_.rows) && left_over > 0 &&
           left_over * s.stream_k / 2 < workers && steps >= s.stream_k && steps <= most_shared_steps &&
           suits(s);
  }

  void add_orders(Candidates& candidates, Schedule s, bool is_last_resort) const {
    for (const int order : orders_for(nest_, s, target_)) {
      s.order = order;
      candidates.push_back({s, costs_.nanoseconds(s, plan_of(s)), is_last_resort});
    }
  }

  Lowered lowered_;
  Nest nest_;
  const Target& target_;
  int pack_;
  std::vector<Nest> packing_;
  Dataflow flow_;
  WgmmaCosts costs_;
};

}  // namespace

Candidates wgmma_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::contraction || !target.has_wgmma) return {};
  const Dataflow flow(lowered, nest);
  if (!flow.scales && !suits_tensor_cores(nest, target)) return {};
  Candidates candidates;
  Lister(lowered, nest, target, 0).add_all(candidates, false);
  if (flow.a_loading.gains_by_repacking || flow.b_loading.gains_by_repacking)
    Lister(lowered, nest, target, 1)
        .add_all(candidates, flow.b_loading.gains_by_repacking && is_quantised(flow.b));
  if (has_thin_pixels(nest) && !lowered.varies(nest.rows))
    Lister(lowered, nest, target, stacking_pack).add_all(candidates, is_quantised(flow.b));
  return candidates;
}

}  // namespace kprof::gen::cuda
