#include "analysis/op_tree.h"

#include <algorithm>

#include "core/autograd.h"

namespace kprof {

OpTree::OpTree(const Trace& trace, const OpCatalog& catalog)
    : SpanIndex(trace.spans, trace.threads.size()),
      trace_(trace),
      specs_(trace.strings, [&catalog](std::string_view name) { return catalog.find(name); }),
      is_node_(trace.strings, is_autograd_node) {}

std::vector<Index> OpTree::children(Index op, std::size_t most) const {
  const Span& span = (*this)[op];
  const std::span<const Index> track = in_order(Span::Kind::op, span.thread);
  std::vector<Index> found;
  auto next = std::ranges::lower_bound(track, span.start, {}, [&](Index i) { return (*this)[i].start; });
  for (; next != track.end() && (*this)[*next].start <= span.end && found.size() < most; ++next) {
    if (parent(*next) == op) found.push_back(*next);
  }
  return found;
}

Index OpTree::with_arguments(Index op) const {
  const OpSpec* spec = spec_of(op);
  if (!spec || spec->family == Family::other || (*this)[op].arguments != absent) return op;
  Index outer = parent(op);
  while (outer != absent && (*this)[outer].arguments == absent) outer = parent(outer);
  return spec_of(outer) && spec_of(outer)->family == spec->family ? outer : op;
}

}  // namespace kprof
