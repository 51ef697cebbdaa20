#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "record/cupti/cupti_api.h"
#include "record/cupti/graph_table.h"
#include "record/cupti/kernel_code.h"
#include "record/cupti/launch_ledger.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Turns CUPTI's buffers of activity records into events.
class ActivityReader {
 public:
  ActivityReader(const CuptiApi& cupti, LaunchLedger& ledger, const GraphTable& graphs,
                 const KernelCode& code, Session& session)
      : cupti_(cupti), ledger_(ledger), graphs_(graphs), code_(code), session_(session) {}

  struct Contents {
    std::size_t records = 0;
    Nanoseconds first_start = INT64_MAX;  ///< Of the GPU's work, wanted or not.
    Nanoseconds last_end = 0;
  };
  Contents read(std::span<std::uint8_t> buffer);

  bool has_seen_device() const { return has_seen_device_; }
  /// From now on, a record without times is of work that had not ended.
  void expect_unfinished() { expects_unfinished_ = true; }

  /// CUPTI's clock jumps when the system's is set, and under WSL it counts from boot. Call this now and then.
  void compare_clocks();

 private:
  void read_record(const CUpti_Activity& record, Contents& contents);
  void read_kernel(const CUpti_ActivityKernel9& kernel, Contents& contents);
  void read_overhead(const CUpti_Activity& record);
  void read_internal_launch(const CUpti_ActivityAPI& call);
  void read_device(const CUpti_ActivityDevice5& device);
  template <typename Copy>
  void read_copy(const Copy& copy, Contents& contents);
  template <typename Record>
  void add(const Record& record, event::Activity launch, Strings strings, Contents& contents);
  void count_untimed();
  Nanoseconds on_our_clock(std::uint64_t time) const;

  const CuptiApi& cupti_;
  LaunchLedger& ledger_;
  const GraphTable& graphs_;
  const KernelCode& code_;
  Session& session_;
  std::atomic<Nanoseconds> clock_offset_ = 0;
  std::atomic<bool> has_seen_device_ = false;
  std::atomic<bool> expects_unfinished_ = false;
  std::atomic<bool> has_warned_of_times_ = false;
};

}  // namespace kprof::record
