#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "aggregate/filter.h"
#include "aggregate/totals.h"
#include "core/string_pool.h"

namespace kprof {

/// Sums launches into their module and into each module around it. Paths are parted by dots.
class ModuleTree {
 public:
  static constexpr std::size_t no_parent = SIZE_MAX;

  struct Node {
    std::string_view path;  ///< Empty for the one that holds what ran outside any module.
    std::size_t parent = no_parent;
    std::size_t depth = 0;
    RunningTotals totals;  ///< Until `finish`, without the modules inside it.
    Total repeats = 0;     ///< In a folded tree, the modules that it stands for.
  };

  void add(const Selection& selection);
  void merge(const ModuleTree& other);
  void merge(std::string_view path, const RunningTotals& totals);
  void add_repeat(std::string_view path, const RunningTotals& totals);
  void finish(std::span<const Window> final_windows);

  /// Each after its parent, and otherwise in the order they first ran.
  const std::vector<Node>& nodes() const { return nodes_; }

  /// Orders some nodes so that each comes right after its parent, with siblings in the order they first ran.
  /// The parent of each must be among them.
  void arrange(std::vector<std::size_t>& chosen) const;

 private:
  std::size_t node_of(std::string_view path);

  std::vector<Node> nodes_;
  std::vector<std::size_t> nodes_by_path_;  // by id in `paths_`
  StringPool paths_;
};

}  // namespace kprof
