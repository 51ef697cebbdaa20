#pragma once

#include <string_view>
#include <unordered_map>

#include "record/common/reentry.h"

namespace kprof::record {

/// What the scans of modules have found, by kernel name. Safe on any thread.
class KernelCode {
 public:
  void scan_module(std::string_view cubin);
  /// Empty if no module had this kernel, or its architecture is not known.
  std::string_view matrix_instruction(std::string_view kernel) const;

 private:
  mutable Mutex mutex_;
  std::unordered_map<std::size_t, std::string_view> instructions_;  // by hash: names run to kilobytes
};

}  // namespace kprof::record
