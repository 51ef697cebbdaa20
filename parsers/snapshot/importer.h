#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "parsers/trace_builder.h"

namespace kprof {

/// Makes a trace of what a snapshot holds: the allocator's segments at one moment, and perhaps a history that
/// leads there. The history tells only of changes, so its totals are worked back from the segments.
class SnapshotImporter {
 public:
  using Number = std::optional<std::int64_t>;

  TraceBuilder& builder() { return builder_; }

  CallerId id_of(const Caller& caller);

  // Any of the numbers may be missing, and the caller is absent where no stack was recorded.
  void add_segment(Number device, Number reserved);
  /// Of the last segment.
  void add_block(std::string_view state, Number address, Number bytes, CallerId caller);
  void add_entry(std::int64_t device, std::string_view action, Number address, Number bytes, Number time_us,
                 CallerId caller);

  Trace finish() &&;

 private:
  struct OfDevice {
    AllocatorState state;
    std::vector<MemoryEvent> blocks;  ///< Those of the segments that are in use.
    std::int64_t reserved_change = 0;
  };

  void mark_backward_threads();
  void set_times();
  std::vector<MemoryEvent> older_blocks(OfDevice& device);

  TraceBuilder builder_{"PyTorch memory snapshot"};
  std::map<std::int64_t, OfDevice> devices_;
  OfDevice* segment_ = nullptr;
  std::map<Caller, CallerId> callers_;
};

}  // namespace kprof
