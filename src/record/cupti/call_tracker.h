#pragma once

#include <atomic>

#include "record/cupti/activity_switch.h"
#include "record/cupti/api_role.h"
#include "record/cupti/graph_table.h"
#include "record/cupti/launch_ledger.h"

namespace kprof::record {

/// Follows calls of the CUDA runtime and driver, on the threads that make them.
class CallTracker {
 public:
  CallTracker(const CuptiApi& cupti, LaunchLedger& ledger, GraphTable& graphs, ActivitySwitch& tracing,
              Session& session)
      : cupti_(cupti), ledger_(ledger), graphs_(graphs), tracing_(tracing), session_(session) {}

  void on_call(ApiRole role, const CUpti_CallbackData& call);
  /// For one of `graph_callbacks`.
  void on_graph(CUpti_CallbackId id, const CUpti_GraphData& graph);

  bool is_capturing() const { return captures_ > 0; }
  /// Records no further call, so that the earlier ones can settle while other threads go on launching.
  void stop() { has_stopped_ = true; }

 private:
  void enter(ApiRole role, const CUpti_CallbackData& call);
  void exit(ApiRole role, const CUpti_CallbackData& call);
  void change_graph(ApiRole role, const CUpti_CallbackData& call);
  void add_dependency(ApiRole role, const CUpti_CallbackData& call, Correlation correlation);
  std::optional<std::uint32_t> stream_of(const CUpti_CallbackData& call, void* handle) const;
  void count_captures(int change);
  void add_node(NodeId node, GraphTable::NodeKind kind);
  NodeId id_of(CUgraphNode node) const;

  const CuptiApi& cupti_;
  LaunchLedger& ledger_;
  GraphTable& graphs_;
  ActivitySwitch& tracing_;
  Session& session_;
  std::atomic<int> captures_ = 0;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace kprof::record
