#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <string>

namespace kprof {

/// Names a copy as the PyTorch profiler does: "Memcpy HtoD (Pinned -> Device)". The direction is CUPTI's
/// number, and the kinds of memory count from 0 for pageable.
inline std::string memcpy_name(std::int64_t direction, std::int64_t source, std::int64_t destination) {
  constexpr std::array directions{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                  "DtoA",    "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"};
  constexpr std::array memories{"Pageable", "Pinned",        "Device",        "Array",
                                "Managed",  "Device Static", "Managed Static"};
  const auto name_at = [](const auto& names, std::int64_t index) {
    return index >= 0 && index < std::ssize(names) ? names[index] : "Unknown";
  };
  return fmt::format("Memcpy {} ({} -> {})", name_at(directions, direction), name_at(memories, source),
                     name_at(memories, destination));
}

}  // namespace kprof
