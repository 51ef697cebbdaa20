#pragma once

#include <string>

namespace kprof::gen {

/// Instructions in a kernel's machine code, each of which takes a warp one issue slot.
struct IssueSlots {
  int all = 0;
  int step =
      0;  ///< Of the loop with the most matrix instructions, or else multiply-adds, that has no other in it.
  int tile = 0;  ///< Of the loop around that one, without it. If there is none, of all that follows it.
  int reads_before_waiting = 0;  ///< Loads from global memory that precede the wait for an earlier kernel.
};

/// From nvdisasm's listing. Throws Error.
IssueSlots issue_slots_of(const std::string& cubin, const std::string& kernel);

}  // namespace kprof::gen
