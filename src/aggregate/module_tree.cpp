#include "aggregate/module_tree.h"

#include <algorithm>
#include <map>

#include "core/per_name.h"

namespace kprof {

std::size_t ModuleTree::node_of(std::string_view path) {
  constexpr std::size_t longest_divided = 4096;
  const StringId id = paths_.intern(path);
  const auto slot = static_cast<std::size_t>(id);
  nodes_by_path_.resize(paths_.size(), no_parent);
  if (nodes_by_path_[slot] != no_parent) return nodes_by_path_[slot];

  const std::size_t dot = path.size() <= longest_divided ? path.rfind('.') : std::string_view::npos;
  const std::size_t parent =
      dot == std::string_view::npos || dot == 0 ? no_parent : node_of(path.substr(0, dot));
  nodes_.push_back({paths_[id], parent, parent == no_parent ? 0 : nodes_[parent].depth + 1});
  return nodes_by_path_[slot] = nodes_.size() - 1;
}

void ModuleTree::add(const Selection& selection) {
  const PerName<std::size_t> node_named(selection.source.analysis.trace.strings,
                                        [&](std::string_view path) { return node_of(path); });
  for (const LaunchRef& ref : selection.launches) {
    const std::size_t node = node_named[ref.call().context.module];
    nodes_[node].totals.add(ref);
  }
}

void ModuleTree::merge(std::string_view path, const RunningTotals& totals) {
  const std::size_t node = node_of(path);
  nodes_[node].totals.merge(totals);
}

void ModuleTree::add_repeat(std::string_view path, const RunningTotals& totals) {
  merge(path, totals);
  ++nodes_[node_of(path)].repeats;
}

void ModuleTree::merge(const ModuleTree& other) {
  for (const Node& node : other.nodes_) merge(node.path, node.totals);
}

void ModuleTree::finish(std::span<const Window> final_windows) {
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    if (nodes_[i].parent != no_parent) nodes_[nodes_[i].parent].totals.merge(nodes_[i].totals);
    nodes_[i].totals.finish(final_windows);
  }
}

void ModuleTree::arrange(std::vector<std::size_t>& chosen) const {
  std::map<std::size_t, std::vector<std::size_t>> lineages;  // from the root down
  for (const std::size_t node : chosen) {
    std::vector<std::size_t>& lineage = lineages[node];
    for (std::size_t i = node; i != no_parent; i = nodes_[i].parent) lineage.insert(lineage.begin(), i);
    if (nodes_[node].path.empty()) lineage = {no_parent};
  }
  std::ranges::sort(chosen, [&](std::size_t a, std::size_t b) { return lineages[a] < lineages[b]; });
}

}  // namespace kprof
