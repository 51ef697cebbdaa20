#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace kprof {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Fills some of `buffer`, which is not empty. Returns 0 only at the end.
  virtual std::size_t read(std::span<char> buffer) = 0;

  /// Why the bytes ended early or may be wrong. Empty if they are whole. Ask at the end.
  virtual std::string_view fault() const { return {}; }
};

}  // namespace kprof
