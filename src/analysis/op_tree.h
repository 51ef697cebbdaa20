#pragma once

#include "core/per_name.h"
#include "ops/catalog.h"
#include "trace/span_index.h"

namespace kprof {

/// A trace's spans as they nest, with what the catalog knows of each op.
class OpTree : public SpanIndex {
 public:
  OpTree(const Trace& trace, SpanIndex spans, const OpCatalog& catalog);

  std::string_view name_of(SpanId span) const { return trace_.name_of(span); }
  /// Null for an unknown op, and for `absent`.
  const OpSpec* spec_of(SpanId op) const { return op == absent ? nullptr : specs_[(*this)[op].name]; }
  Family family_of(SpanId op) const {
    const OpSpec* spec = spec_of(op);
    return spec ? spec->family : Family::other;
  }
  /// An autograd node, or the engine's span around one.
  bool is_node(SpanId op) const { return is_node_[(*this)[op].name]; }

  /// An op without recorded arguments stands for the nearest op around it that has them, if that is of its
  /// family: PyProf marks `linear`, and PyTorch adds a bare `addmm` inside.
  SpanId with_arguments(SpanId op) const;

 private:
  const Trace& trace_;
  PerName<const OpSpec*> specs_;
  PerName<bool> is_node_;
};

}  // namespace kprof
