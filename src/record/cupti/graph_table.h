#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "record/common/events.h"
#include "record/common/reentry.h"

namespace kprof::record {

using NodeId = std::uint64_t;
using ExecHandle = std::uint64_t;  ///< Of an executable graph.

/// The program's CUDA graphs: which call each node came from, and what a replay must run. Safe on any thread.
///
/// Records come late. So what changes a node holds only for replays after some call, and a destroyed graph is
/// known until its last records are in.
class GraphTable {
 public:
  /// `work` is a kernel, a copy or a memset. The body of a `conditional` runs any number of times.
  enum class NodeKind : std::uint8_t { work, conditional, other };

  void add_node(NodeId node, NodeKind kind, Correlation capture);
  /// `instantiator` is the thread, if it is making an executable graph, and otherwise zero.
  void clone_node(NodeId original, NodeId clone, NodeKind kind, ThreadId instantiator);
  void outdate_node(NodeId node, Correlation after);
  void destroy_node(NodeId node);
  void add_edge(NodeId from, NodeId to);
  void remove_edge(NodeId from, NodeId to);

  /// Gives `exec` the nodes that `thread` has cloned, and returns their edges. It is zero after a failure.
  std::vector<event::GraphEdge> instantiate(ExecHandle exec, ThreadId thread);
  void outdate(ExecHandle exec, Correlation after);
  /// Its replays may now leave out nodes.
  void make_optional(ExecHandle exec);
  void destroy(ExecHandle exec, Correlation after);
  /// Frees the graphs that were destroyed before this call.
  void forget_destroyed(Correlation before);

  /// How many records a replay has at least.
  std::int64_t launches_in(ExecHandle exec) const;
  /// Zero if it is not known.
  Correlation capture_of(NodeId node, Correlation replay) const;
  std::size_t node_count() const;

 private:
  struct Node {
    NodeId first;  // of which it is a clone, or a clone's clone
    NodeKind kind = NodeKind::other;
    Correlation capture = 0;
    Correlation outdated_after = INT64_MAX;
    std::set<NodeId> predecessors;  // by `first`
    bool is_executable = false;
  };

  struct Exec {
    std::vector<NodeId> nodes;
    std::int64_t launches = 0;
  };

  mutable Mutex mutex_;
  std::unordered_map<NodeId, Node> nodes_;
  std::unordered_map<ThreadId, std::vector<NodeId>> cloned_by_;
  std::unordered_map<ExecHandle, Exec> execs_;
  std::deque<std::pair<Correlation, std::vector<NodeId>>> destroyed_;
  bool has_new_work_ = false;  // since the last graph was instantiated
};

}  // namespace kprof::record
