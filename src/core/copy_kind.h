#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kprof {

/// `none` is for what is no copy, such as a memset.
enum class CopyDirection : std::uint8_t { none, within_device, to_device, to_host, peer, other };

constexpr std::string_view name_of(CopyDirection direction) {
  return std::array{"", "DtoD", "HtoD", "DtoH", "PtoP", "other"}[static_cast<std::size_t>(direction)];
}

struct CopyKind {
  CopyDirection direction = CopyDirection::none;
  bool is_pageable = false;  ///< Its host memory is not pinned, so even an Async call waits for it.
};

}  // namespace kprof
