#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "record/cupti/cupti_api.h"
#include "record/cupti/launch_ledger.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Turns CUPTI's buffers of activity records into events.
class ActivityReader {
 public:
  ActivityReader(const CuptiApi& cupti, LaunchLedger& ledger, Session& session)
      : cupti_(cupti), ledger_(ledger), session_(session) {}

  void read(std::span<std::uint8_t> buffer);

  /// CUPTI's clock jumps when the system's is set, and under WSL it counts from boot. Call this now and then.
  void compare_clocks();

 private:
  void read_record(const CUpti_Activity& record);
  void read_kernel(const CUpti_ActivityKernel9& kernel);
  void read_memset(const CUpti_ActivityMemset4& memset);
  void read_device(const CUpti_ActivityDevice5& device);
  template <typename Copy>
  void read_copy(const Copy& copy);
  template <typename Record>
  void add(const Record& record, event::Activity launch, Strings strings);

  const CuptiApi& cupti_;
  LaunchLedger& ledger_;
  Session& session_;
  std::atomic<Nanoseconds> clock_offset_ = 0;
};

}  // namespace kprof::record
