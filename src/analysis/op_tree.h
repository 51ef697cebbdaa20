#pragma once

#include <vector>

#include "analysis/per_name.h"
#include "ops/catalog.h"
#include "trace/span_index.h"

namespace kprof {

/// A trace's spans as they nest, with what the catalog knows of each op.
class OpTree : public SpanIndex {
 public:
  OpTree(const Trace& trace, const OpCatalog& catalog);

  std::string_view name_of(Index span) const { return trace_.strings[(*this)[span].name]; }
  /// Null for an unknown op, and for `absent`.
  const OpSpec* spec_of(Index op) const { return op == absent ? nullptr : specs_[(*this)[op].name]; }
  /// An autograd node, or the engine's span around one.
  bool is_node(Index op) const { return is_node_[(*this)[op].name]; }

  /// The first ops directly inside this one, in order.
  std::vector<Index> children(Index op, std::size_t most = SIZE_MAX) const;

  /// An op without recorded arguments stands for the nearest op around it that has them, if that is of its
  /// family: PyProf marks `linear`, and PyTorch adds a bare `addmm` inside.
  Index with_arguments(Index op) const;

 private:
  const Trace& trace_;
  PerName<const OpSpec*> specs_;
  PerName<bool> is_node_;
};

}  // namespace kprof
