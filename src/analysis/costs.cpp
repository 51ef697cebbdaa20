#include <algorithm>
#include <string>
#include <unordered_map>

#include "analysis/passes.h"
#include "analysis/per_name.h"
#include "core/text.h"
#include "ops/op_table.h"
#include "ops/transfers.h"

namespace kprof {
namespace {

class CostPass {
 public:
  CostPass(Analysis& analysis, const SpanIndex& spans)
      : analysis_(analysis), trace_(analysis.trace), spans_(spans) {}

  void run() {
    for (Call& call : analysis_.calls) {
      assign_families(call);
      if (const Estimate* recorded = estimate_transfers(call)) {
        call.estimate = recorded;
      } else if (!call.estimate) {
        call.estimate = estimate_op(call);
      }
    }
    count_nested_work_once();
    for (const Call& call : analysis_.calls) {
      if (call.cost() && !only_transfers(call)) share_out(call, *call.cost());
    }
  }

 private:
  const OpSpec* spec_of(Index op) const { return op == absent ? nullptr : specs_[spans_[op].name]; }
  const Estimate* keep(Estimate estimate) { return &analysis_.estimates.emplace_back(std::move(estimate)); }

  /// A launch has the family of its op. Where that is unknown, or is not what launched it, its name decides.
  void assign_families(const Call& call) {
    const OpSpec* spec = call.estimate ? nullptr : spec_of(call.op);
    for (const Index i : call.launches) {
      Launch& launch = analysis_.launches[i];
      const bool name_decides = !spec || launch.traits.family == Family::communication;
      launch.family = name_decides ? launch.traits.family : spec->family;
    }
  }

  bool only_transfers(const Call& call) const {
    return std::ranges::all_of(call.launches, [&](Index i) {
      const Activity& activity = trace_.activities[i];
      const bool is_transfer =
          activity.kind == Activity::Kind::memcpy || activity.kind == Activity::Kind::memset;
      return is_transfer && activity.bytes != absent && !is_matrix_work(analysis_.launches[i].family);
    });
  }

  /// Copies and memsets state their own size, which is better than any model. Null for any other call.
  const Estimate* estimate_transfers(const Call& call) try {
    if (!only_transfers(call)) return nullptr;
    Work total;
    Count size;
    for (const Index i : call.launches) {
      const Activity& activity = trace_.activities[i];
      analysis_.launches[i].work = transfer_work(trace_.strings[activity.name], activity.bytes);
      total = total + analysis_.launches[i].work;
      size += activity.bytes;
    }
    const Estimate*& known = transfer_estimates_[{size.value(), total.bytes.value()}];
    if (!known) known = keep(transfer_cost(size, total));
    return known;
  } catch (const std::overflow_error&) {
    return keep(NoCost{Gap::unexpected_arguments, "its bytes do not fit in 64 bits"});
  }

  /// The longest launch in one of the given roles.
  template <typename HasRole>
  Index longest(const Call& call, HasRole has_role) const {
    Index best = absent;
    for (const Index i : call.launches) {
      if (!has_role(analysis_.launches[i].traits.role)) continue;
      if (best == absent || trace_.activities[i].duration > trace_.activities[best].duration) best = i;
    }
    return best;
  }

  /// Absent if the trace has only helpers of the call. Only matrix work has helpers: elsewhere a copy or an
  /// elementwise kernel is the work itself.
  Index main_launch(const Call& call) const {
    if (const OpSpec* spec = spec_of(call.op); spec && is_matrix_work(spec->family)) {
      const Index main = longest(call, [](KernelRole role) { return role < KernelRole::epilogue; });
      return main != absent ? main
                            : longest(call, [](KernelRole role) { return role == KernelRole::epilogue; });
    }
    const auto rank = [&](Index i) {
      return std::pair(trace_.activities[i].kind == Activity::Kind::kernel, trace_.activities[i].duration);
    };
    return std::ranges::max(call.launches, {}, rank);
  }

  const Estimate* estimate_op(const Call& call) {
    if (call.op == absent) return call.place.thread == absent ? no_launch_record_ : outside_any_op_;

    // The ops that the estimate may look at: the call, those of its family around it, and the next.
    std::vector<Index>& ops = scratch_ops_;
    ops.assign({call.op});
    const OpSpec* spec = spec_of(call.op);
    for (Index outer = spans_.parent(call.op);
         spec && spec_of(outer) && spec_of(outer)->family == spec->family; outer = spans_.parent(outer)) {
      ops.push_back(outer);
    }
    const Span& outermost = spans_[ops.back()];
    const Index next = spec && spec->family == Family::conv
                           ? spans_.next(Span::Kind::op, {outermost.thread, outermost.end})
                           : absent;
    const Index main = main_launch(call);
    const Dtype kernel_dtype = analysis_.launches[main == absent ? call.launches.front() : main].traits.dtype;

    key_.assign(1, static_cast<char32_t>(kernel_dtype));
    key_ += static_cast<char32_t>(next == absent ? absent : spans_[next].arguments);
    for (const Index op : ops)
      key_ += {static_cast<char32_t>(spans_[op].name), static_cast<char32_t>(spans_[op].arguments)};
    const Estimate*& known = op_estimates_[key_];
    if (known) return known;

    Surroundings surroundings{.kernel_dtype = kernel_dtype};
    for (const Index outer : std::span(ops).subspan(1))
      surroundings.enclosing.push_back(trace_.op_call(spans_[outer]));
    if (next != absent) surroundings.next = trace_.op_call(spans_[next]);
    return known = keep(estimate(trace_.op_call(spans_[call.op]), surroundings));
  }

  /// An op that does its work through other ops, as `conv2d` does through `convolution`, leaves the cost to
  /// them. On a GPU that holds for matrix work only: any other op that launches a kernel does work of its
  /// own.
  void count_nested_work_once() {
    const bool on_host = trace_.activities.front().kind == Activity::Kind::host;
    std::vector<bool> delegates(trace_.spans.size());
    for (const Call& call : analysis_.calls) {
      const OpSpec* inner = spec_of(call.op);
      if (!inner || !call.cost() || !(on_host || is_matrix_work(inner->family))) continue;
      for (Index op = spans_.parent(call.op); op != absent; op = spans_.parent(op)) {
        const OpSpec* outer = spec_of(op);
        if (!outer) continue;
        if (outer->family == inner->family ||
            (is_matrix_work(outer->family) && is_matrix_work(inner->family)))
          delegates[op] = true;
      }
    }
    std::unordered_map<const Estimate*, const Estimate*> emptied;
    for (Call& call : analysis_.calls) {
      if (call.op == absent || !delegates[call.op]) continue;
      const Estimate*& known = emptied[call.estimate];
      if (!known) {
        Cost cost = call.cost() ? Cost{.params = call.cost()->params, .dtype = call.cost()->dtype} : Cost();
        cost.caveat = "counted on the ops inside it";
        known = keep(std::move(cost));
      }
      call.estimate = known;
    }
  }

  void share_out(const Call& call, const Cost& cost) {
    const Index of_input = longest(call, [](KernelRole role) { return role == KernelRole::input_gradient; });
    const Index of_weight =
        longest(call, [](KernelRole role) { return role == KernelRole::weight_gradient; });
    const Index unnamed = longest(call, [](KernelRole role) { return role == KernelRole::main; });
    // One telling name is enough: the other gradient is then the longest kernel that is left.
    const Index first = of_input != absent ? of_input : unnamed;
    const Index second = of_weight != absent ? of_weight : unnamed;
    if (cost.weight_gradient && first != absent && second != absent && first != second) {
      analysis_.launches[first].work = cost.work - *cost.weight_gradient;
      analysis_.launches[second].work = *cost.weight_gradient;
    } else if (const Index main = main_launch(call); main != absent) {
      analysis_.launches[main].work = cost.work;
    }
  }

  Analysis& analysis_;
  const Trace& trace_;
  const SpanIndex& spans_;
  const PerName<const OpSpec*> specs_{trace_.strings, find_op};
  const Estimate* no_launch_record_ = keep(NoCost{Gap::no_launch_record, "its launch is not in the trace"});
  const Estimate* outside_any_op_ = keep(NoCost{Gap::outside_any_op, "launched outside any op"});
  std::map<std::pair<std::int64_t, std::int64_t>, const Estimate*> transfer_estimates_;
  std::unordered_map<std::u32string, const Estimate*> op_estimates_;
  std::u32string key_;
  std::vector<Index> scratch_ops_;
};

}  // namespace

void estimate_costs(Analysis& analysis, const SpanIndex& spans) {
  if (!analysis.calls.empty()) CostPass(analysis, spans).run();
}

}  // namespace kprof
