#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>

#include "record/common/events.h"
#include "record/common/reentry.h"
#include "record/cupti/api_role.h"

namespace kprof::record {

/// What the callbacks know and the activity records, which arrive much later, need. Safe on any thread.
class LaunchLedger {
 public:
  /// Notes a call as it begins, and widens its id. The work of a call that is not recorded is unwanted.
  Correlation call_began(std::uint32_t id, bool is_recorded);
  /// A recorded call succeeded, and its work will run now rather than in a graph.
  void expect(ApiRole role, Correlation correlation);

  void node_captured(std::uint64_t node, Correlation call);
  /// Instantiating a graph clones its nodes. The original may be instantiated again.
  void node_cloned(std::uint64_t original, std::uint64_t clone);
  void scan_module(std::string_view cubin);

  /// Fills in the launch's correlation and capture, and says whether it is wanted.
  bool receive(event::Activity& launch, std::uint32_t id);
  /// Empty if no module had this kernel, or its architecture is not known.
  std::string_view matrix_instruction(std::string_view kernel) const;

  std::int64_t missing_kernels() const;
  /// Has the work that is expected arrived?
  bool is_settled() const;

 private:
  Correlation widen(std::uint32_t id) const;

  mutable Mutex mutex_;
  Correlation latest_ = 0;
  std::map<Correlation, bool> wanted_from_;  // an entry for each change
  std::unordered_map<std::uint64_t, Correlation> captures_;
  std::unordered_map<std::size_t, std::string_view> instructions_;  // by hash: names run to kilobytes
  std::int64_t kernels_due_ = 0;
  Correlation last_graph_launched_ = 0;
  Correlation last_graph_received_ = 0;
};

}  // namespace kprof::record
