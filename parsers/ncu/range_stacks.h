#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "parsers/markers/marker_importer.h"

namespace kprof::ncu {

inline constexpr std::string_view ranges_column =
    "thread Domain:Push/Pop_Range:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg";

/// Under `--nvtx`, each kernel lists the ranges that were open at its launch. This makes spans of them, on a
/// clock that only counts events.
class RangeStacks {
 public:
  explicit RangeStacks(TraceBuilder& builder) : builder_(builder) {}

  /// Adds the kernel's launch record, inside the ranges of its cell, which may be empty.
  void add_launch(const Activity& kernel, std::string_view cell);
  void finish();

 private:
  using Identity = std::pair<StringId, Geometry::Extent>;

  struct Stack {
    std::vector<std::pair<std::string, Nanoseconds>> open;  // with their starts
    Identity first_kernel;                                  // of the innermost
  };

  void close(ThreadId thread, std::size_t kept);

  TraceBuilder& builder_;
  MarkerImporter markers_{builder_};
  std::map<ThreadId, Stack> stacks_;
  Nanoseconds clock_ = 0;
};

}  // namespace kprof::ncu
