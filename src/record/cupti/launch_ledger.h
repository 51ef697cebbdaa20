#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "record/common/events.h"
#include "record/common/reentry.h"

namespace kprof::record {

/// Which calls' records are wanted, and which kernels CUPTI still owes. A graph's copies and memsets count as
/// kernels. Safe on any thread.
class LaunchLedger {
 public:
  /// Notes a call as it begins, and widens its id. The work of a call that is not recorded is unwanted.
  /// Its kernels are owed from now, since their records can arrive before it returns.
  Correlation call_began(std::uint32_t id, bool is_recorded, std::int64_t kernels = 0);
  /// The call failed, or only added to a graph.
  void cancel(Correlation call);
  void kernel_arrived(Correlation call);

  /// The widened id, if its records are wanted. Zero stands for no call, and goes by the latest one.
  std::optional<Correlation> wanted(std::uint32_t id) const;
  Correlation latest() const;

  std::int64_t missing_kernels() const;
  /// The first call that is still owed a kernel.
  std::optional<Correlation> oldest_debt() const;

 private:
  Correlation widen(std::uint32_t id) const;

  mutable Mutex mutex_;
  Correlation latest_ = 0;
  std::map<Correlation, bool> wanted_from_;  // an entry for each change
  std::map<Correlation, std::int64_t> owed_;
  std::int64_t written_off_ = 0;
};

}  // namespace kprof::record
