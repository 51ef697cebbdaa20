#include <algorithm>
#include <map>
#include <ranges>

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

/// One thread's ops, by what they were called with.
using OpsByCall = std::map<std::pair<StringId, ArgumentsId>, std::vector<SpanId>>;

/// Recomputation stops with the node's own forward op, so both runs are counted back from there.
void match_originals(const OpTree& ops, const std::vector<SpanId>& repeats, const Span& anchor,
                     OpsByCall& calls, std::unordered_map<SpanId, SpanId>& originals) {
  const auto key_of = [&](SpanId op) { return std::pair(ops[op].name, ops[op].arguments); };
  if (calls.empty()) {
    for (const SpanId op : ops.in_order(Span::Kind::op, anchor.thread)) calls[key_of(op)].push_back(op);
  }
  std::map<OpsByCall::key_type, std::ptrdiff_t> seen;
  for (const SpanId repeat : std::views::reverse(repeats)) {
    const std::vector<SpanId>& same = calls[key_of(repeat)];
    const auto end = std::ranges::upper_bound(same, anchor.end, {}, [&](SpanId op) { return ops[op].start; });
    const std::ptrdiff_t back = ++seen[key_of(repeat)];
    if (back <= end - same.begin()) originals[repeat] = *(end - back);
  }
}

}  // namespace

std::unordered_map<SpanId, SpanId> find_recomputed_ops(const Trace& trace, const OpTree& ops,
                                                       const BySpan<SpanId>& forward_ops) {
  std::unordered_map<SpanId, SpanId> recomputed;
  std::map<ThreadId, OpsByCall> calls;
  for (const SpanId node : trace.spans.ids()) {
    if (ops[node].kind != Span::Kind::op || !ops.is_node(node) ||
        ops.name_of(node).starts_with(autograd_engine_prefix))
      continue;
    const std::vector<SpanId> repeats = recomputed_in(ops, node);
    for (const SpanId op : repeats) recomputed[op] = absent;
    if (const SpanId anchor = forward_ops[node]; !repeats.empty() && anchor != absent)
      match_originals(ops, repeats, ops[anchor], calls[ops[anchor].thread], recomputed);
  }
  return recomputed;
}

}  // namespace kprof
