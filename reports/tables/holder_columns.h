#pragma once

#include "aggregate/memory.h"
#include "reports/tables/schema.h"

// How the views of memory, and its diff, name and group what holds blocks.

namespace kprof {

inline constexpr std::string_view older_label = "(before the trace)";

/// The columns of a row that has a `holder`.
template <typename Row>
std::vector<Column<Row>> holder_columns() {
  static constexpr auto labelled = [](const Row& r, const std::string& name) {
    return Cell(r.holder.kind == MemoryKind::before_trace ? older_label : name);
  };
  return {{always({"kind", "Kind", Unit::text,
                   "weights, gradients, optimizer_state, activations, temporaries, other or before_trace"}),
           [](const Row& r) { return Cell(name_of(r.holder.kind)); }},
          {{"module", "Module", Unit::text, "that allocated the blocks, or whose weights they serve"},
           [](const Row& r) { return labelled(r, r.holder.module); }},
          {{"op", "Op", Unit::text, "that allocated them"},
           [](const Row& r) { return labelled(r, r.holder.op); }},
          {{"source", "Source", Unit::text, "file:line of the innermost frame outside PyTorch"},
           [](const Row& r) { return labelled(r, r.holder.source); }}};
}

inline bool is_key(std::string_view view, std::string_view column) {
  return view == "site" || view == column;
}

/// Only what that view goes by. What is from before the trace always stays apart.
inline Holder key_in(std::string_view view, const Holder& holder) {
  const bool keeps_kind = is_key(view, "kind") || holder.kind == MemoryKind::before_trace;
  return {keeps_kind ? holder.kind : MemoryKind::other, is_key(view, "module") ? holder.module : "",
          is_key(view, "op") ? holder.op : "", is_key(view, "source") ? holder.source : ""};
}

}  // namespace kprof
