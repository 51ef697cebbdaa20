#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/digest.h"

// A digest's memory in words. All but the notes are about its fullest device, which it must have.

namespace kprof {

struct MemoryAdvice {
  std::string_view rule;
  std::string title;
  std::string evidence;
  std::string change;
  std::optional<Total> saving;  ///< Bytes off the peak.
  std::optional<Total> cost;    ///< Time added to a step.
  std::string module;
  std::string source;
};

std::vector<MemoryAdvice> memory_advice(const DeviceMemory& device);

/// Whether it ran out, its peak, what is reserved, and how it changes from step to step.
std::vector<std::string> memory_lines(const Digest& digest);
/// What keeps the figures from being whole.
std::vector<std::string> memory_notes(const Digest& digest);
/// "The peak went from 2 GB to 3 GB (+50%)."
std::string memory_change_line(const Digest& before, const Digest& after);

/// Why the second run fails a gate that lets its peak be higher by the share `limit`, if it does.
std::optional<std::string> memory_gate_failure(const Digest& before, const Digest& after, double limit);

inline constexpr std::string_view how_to_trace_memory =
    "profile with profile_memory=True (PyTorch 1.10 or later), use kprof record --memory, or dump a snapshot";

}  // namespace kprof
