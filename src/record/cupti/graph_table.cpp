#include "record/cupti/graph_table.h"

#include <algorithm>
#include <utility>

namespace kprof::record {

void GraphTable::add_node(NodeId node, NodeKind kind, Correlation capture) {
  const std::scoped_lock lock(mutex_);
  // It may be known already: from an edge that was reported first, or as a clone.
  Node& known = nodes_.try_emplace(node, Node{node}).first->second;
  if (known.first != node) return;
  known.kind = kind;
  known.capture = capture;
  has_new_work_ |= kind == NodeKind::work;
}

void GraphTable::clone_node(NodeId original, NodeId clone, NodeKind kind, ThreadId instantiator) {
  const std::scoped_lock lock(mutex_);
  const auto known = nodes_.find(original);
  Node node = known == nodes_.end() ? Node{original, kind} : known->second;
  node.is_executable = instantiator != 0;
  nodes_.insert_or_assign(clone, std::move(node));
  if (instantiator != 0) cloned_by_[instantiator].push_back(clone);
}

void GraphTable::outdate_node(NodeId node, Correlation after) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = nodes_.find(node); found != nodes_.end())
    found->second.outdated_after = std::min(found->second.outdated_after, after);
}

void GraphTable::destroy_node(NodeId node) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = nodes_.find(node); found != nodes_.end() && !found->second.is_executable)
    nodes_.erase(found);
}

void GraphTable::add_edge(NodeId from, NodeId to) {
  const std::scoped_lock lock(mutex_);
  const NodeId first = nodes_.contains(from) ? nodes_.at(from).first : from;
  nodes_.try_emplace(to, Node{to}).first->second.predecessors.insert(first);
}

void GraphTable::remove_edge(NodeId from, NodeId to) {
  const std::scoped_lock lock(mutex_);
  if (nodes_.contains(from) && nodes_.contains(to)) nodes_.at(to).predecessors.erase(nodes_.at(from).first);
}

std::vector<event::GraphEdge> GraphTable::instantiate(ExecHandle exec, ThreadId thread) {
  const std::scoped_lock lock(mutex_);
  Exec made{std::move(cloned_by_[thread])};
  cloned_by_.erase(thread);
  if (exec == 0) {
    for (const NodeId id : made.nodes) nodes_.erase(id);
    return {};
  }

  // A node that was cloned twice counts once: too high a count would claim a loss.
  std::unordered_map<NodeId, NodeId> clones;
  for (const NodeId id : made.nodes) clones[nodes_.at(id).first] = id;
  std::vector<event::GraphEdge> edges;
  bool has_conditional = false;
  for (const NodeId id : made.nodes) {
    const Node& node = nodes_.at(id);
    if (clones.at(node.first) != id) continue;
    made.launches += node.kind == NodeKind::work ? 1 : 0;
    has_conditional |= node.kind == NodeKind::conditional;
    for (const NodeId predecessor : node.predecessors) {
      if (clones.contains(predecessor)) edges.push_back({clones.at(predecessor), id});
    }
  }
  // If CUPTI has told of no clones, all that is known is that the graph is not empty.
  if (std::exchange(has_new_work_, false) && made.nodes.empty()) made.launches = 1;
  if (has_conditional) made.launches = 0;
  execs_.insert_or_assign(exec, std::move(made));
  return edges;
}

void GraphTable::outdate(ExecHandle exec, Correlation after) {
  const std::scoped_lock lock(mutex_);
  if (!execs_.contains(exec)) return;
  for (const NodeId id : execs_.at(exec).nodes) {
    Correlation& outdated_after = nodes_.at(id).outdated_after;
    outdated_after = std::min(outdated_after, after);
  }
}

void GraphTable::make_optional(ExecHandle exec) {
  const std::scoped_lock lock(mutex_);
  if (execs_.contains(exec)) execs_.at(exec).launches = 0;
}

void GraphTable::destroy(ExecHandle exec, Correlation after) {
  const std::scoped_lock lock(mutex_);
  if (auto entry = execs_.extract(exec)) destroyed_.emplace_back(after, std::move(entry.mapped().nodes));
}

void GraphTable::forget_destroyed(Correlation before) {
  const std::scoped_lock lock(mutex_);
  for (; !destroyed_.empty() && destroyed_.front().first < before; destroyed_.pop_front()) {
    for (const NodeId id : destroyed_.front().second) nodes_.erase(id);
  }
}

std::int64_t GraphTable::launches_in(ExecHandle exec) const {
  const std::scoped_lock lock(mutex_);
  return execs_.contains(exec) ? execs_.at(exec).launches : 0;
}

Correlation GraphTable::capture_of(NodeId node, Correlation replay) const {
  const std::scoped_lock lock(mutex_);
  const auto found = nodes_.find(node);
  return found == nodes_.end() || replay > found->second.outdated_after ? 0 : found->second.capture;
}

std::size_t GraphTable::node_count() const {
  const std::scoped_lock lock(mutex_);
  return nodes_.size();
}

}  // namespace kprof::record
