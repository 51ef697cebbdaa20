#pragma once

#include <array>
#include <string>
#include <string_view>

#include "aggregate/diff.h"
#include "reports/tables/schema.h"

namespace kprof {

struct NamedDiffView {
  std::string_view name;
  DiffView view;
  std::string_view keys;

  /// What people see unless they choose.
  std::string main_columns() const {
    return std::string(keys) + ",verdict,before_ns,after_ns,change_ns,change,remark,noise_ns";
  }
};

inline constexpr auto diff_views = std::to_array<NamedDiffView>({
    {"op", DiffView::op, "op_class,params,direction"},
    {"module", DiffView::module, "module,op_class,params,direction"},
    {"op_class", DiffView::op_class, "op_class"},
    {"family", DiffView::family, "family"},
    {"kernel", DiffView::kernel, "kernel"},
});

/// The rows beside those of the work that changed.
struct DiffExtras {
  bool totals = false;  ///< First rows for the whole step, which the notes have too.
  bool unchanged = false;
};

const Schema& diff_schema();
Table diff_table(const Diff& diff, const Query& query, DiffExtras extras = {});

}  // namespace kprof
