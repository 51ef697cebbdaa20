#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analysis/attribution/backward_links.h"
#include "core/autograd.h"
#include "core/text.h"

namespace kprof {
namespace {

/// An op has a sequence number when it runs with gradients on, and inside a node that means recomputation.
/// Old versions and double backward number every op, though. So it must also be followed by the node's own
/// work, or run in a module.
std::vector<SpanId> recomputed_in(const OpTree& ops, SpanId node) {
  std::vector<SpanId> inner = ops.children(node);
  const auto nested_backward = std::ranges::find_if(inner, [&](SpanId op) { return ops.is_node(op); });
  const bool runs_backward = nested_backward != inner.end();
  inner.erase(nested_backward, inner.end());
  if (contains(ops.name_of(node), "Checkpoint")) return inner;

  const auto is_numbered = [&](SpanId op) { return ops[op].sequence != absent; };
  const auto runs_in_module = [&](SpanId op) {
    const SpanId module = ops.innermost(Span::Kind::module, place_of(ops[op]));
    return module != absent && ops[module].start >= ops[node].start;
  };
  const auto last = std::ranges::find_if(inner.rbegin(), inner.rend(), is_numbered).base();
  if (last == inner.begin() || !(runs_backward || last != inner.end() || runs_in_module(*std::prev(last))))
    return {};
  return {std::find_if(inner.begin(), last, [&](SpanId op) { return is_numbered(op) || runs_in_module(op); }),
          last};
}

/// Finds a forward op by what it was called with.
class Originals {
 public:
  explicit Originals(const OpTree& ops) : ops_(ops) {}

  /// Recomputation stops with the node's own forward op, so both runs are counted back from there.
  void match(const std::vector<SpanId>& repeats, SpanId anchor,
             std::unordered_map<SpanId, SpanId>& originals) {
    const ThreadId thread = ops_[anchor].thread;
    if (indexed_threads_.insert(thread).second) {
      for (const SpanId op : ops_.in_order(Span::Kind::op, thread)) calls_[key_of(op, thread)].push_back(op);
    }
    std::map<Key, std::ptrdiff_t> seen;
    for (const SpanId repeat : std::views::reverse(repeats)) {
      const Key key = key_of(repeat, thread);
      const std::vector<SpanId>& same = calls_[key];
      const auto end =
          std::ranges::upper_bound(same, ops_[anchor].end, {}, [&](SpanId op) { return ops_[op].start; });
      const std::ptrdiff_t back = ++seen[key];
      if (back <= end - same.begin()) originals[repeat] = *(end - back);
    }
  }

 private:
  using Key = std::tuple<ThreadId, StringId, ArgumentsId>;
  Key key_of(SpanId op, ThreadId thread) const { return {thread, ops_[op].name, ops_[op].arguments}; }

  const OpTree& ops_;
  std::set<ThreadId> indexed_threads_;
  std::map<Key, std::vector<SpanId>> calls_;
};

}  // namespace

std::unordered_map<SpanId, SpanId> find_recomputed_ops(const Trace& trace, const OpTree& ops,
                                                       const BySpan<SpanId>& forward_ops) {
  std::unordered_map<SpanId, SpanId> recomputed;
  Originals originals(ops);
  for (const SpanId node : trace.spans.ids()) {
    if (ops[node].kind != Span::Kind::op || !ops.is_node(node) ||
        ops.name_of(node).starts_with(autograd_engine_prefix))
      continue;
    const std::vector<SpanId> repeats = recomputed_in(ops, node);
    for (const SpanId op : repeats) recomputed[op] = absent;
    if (!repeats.empty() && forward_ops[node] != absent)
      originals.match(repeats, forward_ops[node], recomputed);
  }
  return recomputed;
}

}  // namespace kprof
