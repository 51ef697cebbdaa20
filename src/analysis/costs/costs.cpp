#include <algorithm>
#include <map>

#include "analysis/attribution/backward_links.h"
#include "analysis/costs/discounts.h"
#include "analysis/costs/op_estimator.h"
#include "analysis/passes.h"
#include "core/autograd.h"
#include "core/lists.h"
#include "ops/kernels/sparse_kernels.h"
#include "ops/transfers.h"

namespace kprof {
namespace {

class CostPass {
 public:
  CostPass(const CallTable& table, const OpTree& ops) : table_(table), trace_(table.trace), ops_(ops) {}

  Costs run() && {
    for (const CallId id : table_.calls.ids()) {
      const Call& call = table_.calls[id];
      const SpanId source = call.cost_source == CostSource::op ? source_of_cost(call) : absent;
      assign_families(call, ops_.family_of(source));
      const Estimate*& estimate = costs_.calls[id].estimate;
      estimate = only_transfers(call) ? estimate_transfers(call) : estimate_call(call, source);
      if (const Cost* cost = std::get_if<Cost>(estimate)) {
        follow_problem(call, cost->problem);
      } else if (call.cost_source == CostSource::op) {
        if (const Estimate* found = estimator_.of_work_without_op(call.launches.front())) estimate = found;
      }
    }
    discount(calls_that_delegate(table_, ops_, costs_.calls));
    discount(calls_that_were_skipped(table_, ops_, costs_.calls));
    for (const CallId id : table_.calls.ids()) {
      const Cost* cost = std::get_if<Cost>(costs_.calls[id].estimate);
      if (cost && !only_transfers(table_.calls[id])) share_out(table_.calls[id], *cost);
    }
    return std::move(costs_);
  }

 private:
  /// The op whose arguments decide the cost. That is the forward op for a backward op of its family that has
  /// none, and for a node that launches kernels itself.
  SpanId source_of_cost(const Call& call) const {
    const SpanId forward = ops_.with_arguments(call.forward_op);
    const OpSpec* theirs = ops_.spec_of(forward);
    if (!theirs || !theirs->model || ops_[forward].arguments == absent) return call.op;

    const OpSpec* own = ops_.spec_of(call.op);
    const bool has_arguments = ops_[call.op].arguments != absent;
    const bool needs_one = ops_.is_node(call.op)
                               ? !(own && own->model && has_arguments) && !table_.is_host_only() &&
                                     !ops_.name_of(call.op).starts_with(autograd_engine_prefix)
                               : own && own->family == theirs->family && !has_arguments;
    return needs_one && is_surely_its_forward_op(call) ? forward : call.op;
  }

  /// A link is good enough to place a node if only the numbers agree, but not to price it. An op of a cost
  /// file can have a node of any name.
  bool is_surely_its_forward_op(const Call& call) const {
    SpanId node = call.op;
    while (node != absent && !ops_.is_node(node)) node = ops_.parent(node);
    return !is_built_in(call.forward_op) ||
           (node != absent && is_named_after(ops_.name_of(node), ops_.name_of(call.forward_op)));
  }

  bool is_built_in(SpanId op) const { return ops_.spec_of(op) == find_op(ops_.name_of(op)); }

  /// Where a trace has no strides, only the kernels tell that an operand is sparse.
  bool multiplies_sparse_matrix(const Call& call, SpanId source) const {
    const auto is_sparse = [&](LaunchId id) { return is_sparse_[trace_.activities[id].name]; };
    return family_of(call) == Family::gemm && std::ranges::any_of(call.launches, is_sparse) &&
           is_built_in(source);
  }

  /// A launch has the family of its op. Where that has none, the kernel's name decides.
  void assign_families(const Call& call, Family of_op) {
    for (const LaunchId id : call.launches) {
      const Family named = table_.launches[id].traits.family;
      costs_.launches[id].family = of_op == Family::other || named == Family::communication ? named : of_op;
    }
  }

  /// Only its buffers tell what a Triton template computes.
  void follow_problem(const Call& call, const Problem& problem) {
    if (std::holds_alternative<Attention>(problem)) assign_families(call, Family::attention);
    if (std::holds_alternative<Gemm>(problem) && call.op_class == "triton")
      assign_families(call, Family::gemm);
  }

  Family family_of(const Call& call) const { return costs_.launches[call.launches.front()].family; }
  KernelRole role_of(LaunchId launch) const { return table_.launches[launch].traits.role; }

  /// Copies and memsets state their own size, which is better than any model.
  bool only_transfers(const Call& call) const {
    const auto states_size = [&](LaunchId id) {
      return trace_.activities[id].is_transfer() && trace_.activities[id].bytes != absent;
    };
    return !table_.is_host_only() && !is_matrix_work(family_of(call)) &&
           std::ranges::all_of(call.launches, states_size);
  }

  const Estimate* estimate_transfers(const Call& call) try {
    Work total;
    Count size;
    CopyDirection direction = CopyDirection::none;  // one that leaves the device, if any does
    for (const LaunchId id : call.launches) {
      const Activity& activity = trace_.activities[id];
      costs_.launches[id].work = transfer_work(activity.copy.direction, activity.bytes);
      total = total + costs_.launches[id].work;
      size += activity.bytes;
      if (activity.kind == Activity::Kind::memcpy && direction <= CopyDirection::within_device)
        direction = activity.copy.direction;
    }
    return cached(transfer_estimates_, {size, total.bytes, direction},
                  [&] { return costs_.keep(transfer_cost(size, total, direction)); });
  } catch (const std::overflow_error&) {
    return costs_.keep(NoCost{WhyNoCost::unexpected_arguments, "its bytes do not fit in 64 bits"});
  }

  const Estimate* estimate_call(const Call& call, SpanId source) {
    if (call.cost_source == CostSource::unknown_replay) return unknown_replay_;
    if (call.cost_source == CostSource::only_queued) return only_queued_;
    if (call.cost_source == CostSource::kernel) return estimator_.of_kernel(call.launches.front());
    if (call.op == absent) return call.place.thread == absent ? no_launch_record_ : outside_any_op_;
    if (!table_.is_host_only() && multiplies_sparse_matrix(call, source)) return sparse_;

    const LaunchId carrier = carrier_of(call);
    const Estimate* estimate = estimator_.of_op(source, carrier == absent ? call.launches.front() : carrier);
    if (source == call.op) return estimate;

    // A GEMM's backward op is one gradient, unless it is the node itself.
    const bool may_be_both = ops_.is_node(call.op) || family_of(call) == Family::conv;
    const auto does_arithmetic = [&](LaunchId id) { return role_of(id) < KernelRole::epilogue; };
    const auto gradients = std::ranges::count_if(call.launches, does_arithmetic);
    return estimator_.of_backward(estimate, family_of(call), may_be_both && gradients > 1 ? 2 : 1);
  }

  /// Leaves the calls their sizes, but no work.
  void discount(const std::vector<Discount>& discounts) {
    std::map<std::pair<const Estimate*, const char*>, const Estimate*> emptied;
    for (const auto& [call, why, makes_output] : discounts) {
      const Estimate*& estimate = costs_.calls[call].estimate;
      const Estimate*& empty = emptied[{estimate, why}];
      if (!empty) {
        Cost cost{.caveat = why};
        if (const Cost* own = std::get_if<Cost>(estimate)) {
          cost.problem = own->problem;
          cost.dtype = own->dtype;

          if (makes_output) cost.output_shape = own->output_shape;
        }
        empty = costs_.keep(std::move(cost));
      }
      estimate = empty;
    }
  }

  /// The longest launch whose role is one from `first` to `last`. A fused layer's casts, norms and
  /// collectives come after all others.
  LaunchId longest(const Call& call, KernelRole first, KernelRole last) const {
    const auto merit = [&](LaunchId id) {
      const Family named = table_.launches[id].traits.family;
      return std::pair(is_matrix_work(named) || named == Family::other, trace_.activities[id].duration);
    };
    LaunchId best = absent;
    for (const LaunchId id : call.launches) {
      if (role_of(id) < first || role_of(id) > last) continue;
      if (best == absent || merit(id) > merit(best)) best = id;
    }
    return best;
  }

  LaunchId longest(const Call& call, KernelRole role) const { return longest(call, role, role); }

  /// The launch that is to carry the cost. Absent if the trace has only helpers of the call. Only matrix work
  /// has helpers: elsewhere a copy or an elementwise kernel is the work itself.
  LaunchId carrier_of(const Call& call) const {
    if (is_matrix_work(family_of(call))) {
      const LaunchId main = longest(call, KernelRole::main, KernelRole::weight_gradient);
      return main != absent ? main : longest(call, KernelRole::epilogue);
    }
    return std::ranges::max(call.launches, {}, [&](LaunchId id) {
      return std::pair(trace_.activities[id].kind == Activity::Kind::kernel, trace_.activities[id].duration);
    });
  }

  /// One telling name is enough to part two gradients: the other is then the longest kernel that is left.
  void share_out(const Call& call, const Cost& cost) {
    const auto kernel_of = [&](KernelRole gradient) {
      const LaunchId named = longest(call, gradient);
      return named != absent ? named : longest(call, KernelRole::main);
    };
    const LaunchId of_input = cost.weight_gradient ? kernel_of(KernelRole::input_gradient) : absent;
    const LaunchId of_weight = cost.weight_gradient ? kernel_of(KernelRole::weight_gradient) : absent;
    if (of_input != absent && of_weight != absent && of_input != of_weight) {
      costs_.launches[of_input].work = cost.work - *cost.weight_gradient;
      costs_.launches[of_weight].work = *cost.weight_gradient;
    } else if (const LaunchId carrier = carrier_of(call); carrier != absent) {
      const Work rest = cost.work - share_out_stages(call, cost);
      costs_.launches[carrier].work = costs_.launches[carrier].work + rest;
    }
  }

  /// Returns the work of the stages that have found their kernels.
  Work share_out_stages(const Call& call, const Cost& cost) {
    Work shared;
    for (auto stage = cost.stages.begin(); stage != cost.stages.end(); ++stage) {
      std::vector<LaunchId> kernels;
      std::ranges::copy_if(call.launches, std::back_inserter(kernels), [&](LaunchId id) {
        return table_.launches[id].traits.family == stage->family && role_of(id) < KernelRole::epilogue;
      });
      if (std::ssize(kernels) != std::ranges::count(cost.stages, stage->family, &Stage::family)) continue;
      const auto place = std::ranges::count(cost.stages.begin(), stage, stage->family, &Stage::family);
      costs_.launches[kernels[place]].work = stage->work;
      shared = shared + stage->work;
    }
    return shared;
  }

  const CallTable& table_;
  const Trace& trace_;
  const OpTree& ops_;
  Costs costs_{{}, ByCall<CallCost>(table_.calls.size()), ByLaunch<LaunchCost>(table_.launches.size())};
  OpEstimator estimator_{table_, ops_, costs_.estimates};
  const Estimate* no_launch_record_ =
      costs_.keep(NoCost{WhyNoCost::no_launch_record, "its launch is not in the trace"});
  const Estimate* outside_any_op_ = costs_.keep(NoCost{WhyNoCost::outside_any_op, "launched outside any op"});
  const Estimate* unknown_replay_ =
      costs_.keep(NoCost{WhyNoCost::graph_replay, "replayed by a graph whose capture is not in the trace"});
  const Estimate* only_queued_ = costs_.keep(
      NoCost{WhyNoCost::only_queued, "the trace times only the call that queues this collective"});
  const Estimate* sparse_ = costs_.keep(
      NoCost{WhyNoCost::missing_argument, "a matrix is sparse, so its shape does not give its size"});
  const PerName<bool> is_sparse_{trace_.strings, is_sparse_product};
  std::map<std::tuple<Count, Count, CopyDirection>, const Estimate*> transfer_estimates_;
};

}  // namespace

Costs estimate_costs(const CallTable& table, const OpTree& ops) { return CostPass(table, ops).run(); }

}  // namespace kprof
