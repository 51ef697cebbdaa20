#pragma once

#include <atomic>

#include "record/cupti/cupti_api.h"
#include "record/cupti/launch_ledger.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Follows calls of the CUDA runtime and driver, on the threads that make them.
class CallTracker {
 public:
  CallTracker(const CuptiApi& cupti, LaunchLedger& ledger, Session& session)
      : cupti_(cupti), ledger_(ledger), session_(session) {}

  void on_call(ApiRole role, const CUpti_CallbackData& call);
  void on_node_created(const CUpti_GraphData& graph);
  void on_node_cloned(const CUpti_GraphData& graph);

  bool is_capturing() const { return captures_ > 0; }

 private:
  void enter(ApiRole role, const CUpti_CallbackData& call);
  void exit(ApiRole role, const CUpti_CallbackData& call);
  void count_captures(int change);
  std::uint64_t id_of(CUgraphNode node) const;

  const CuptiApi& cupti_;
  LaunchLedger& ledger_;
  Session& session_;
  std::atomic<int> captures_ = 0;
};

}  // namespace kprof::record
