#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/shape.h"
#include "gen/ir/type.h"

namespace kprof::gen {

/// A number as it lies in memory, however that is aligned.
template <typename T>
T read_as(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// A tensor's data on the host, as a kernel reads it.
struct Array {
  Type type = Type::f32;
  Shape shape;
  std::vector<std::byte> bytes;

  /// Full of zeros.
  Array(Type element_type, Shape sizes);

  std::int64_t size() const { return std::ssize(bytes) / size_of(type); }
  double get(std::int64_t place) const { return decode(type, bytes.data() + place * size_of(type)); }
  void set(std::int64_t place, double value) { encode(type, value, bytes.data() + place * size_of(type)); }

  static double decode(Type type, const std::byte* element);
  /// Converts as a cast does.
  static void encode(Type type, double value, std::byte* element);
};

}  // namespace kprof::gen
