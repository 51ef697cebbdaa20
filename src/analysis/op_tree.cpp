#include "analysis/op_tree.h"

#include "core/autograd.h"

namespace kprof {

OpTree::OpTree(const Trace& trace, SpanIndex spans, const OpCatalog& catalog)
    : SpanIndex(std::move(spans)),
      trace_(trace),
      specs_(trace.strings, [&catalog](std::string_view name) { return catalog.find(name); }),
      is_node_(trace.strings, is_autograd_node) {}

SpanId OpTree::with_arguments(SpanId op) const {
  if (family_of(op) == Family::other || (*this)[op].arguments != absent) return op;
  SpanId outer = parent(op);
  while (outer != absent && (*this)[outer].arguments == absent) outer = parent(outer);
  return family_of(outer) == family_of(op) ? outer : op;
}

}  // namespace kprof
