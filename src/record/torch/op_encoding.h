#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// How the shim describes an op to the writer, which makes JSON only of a description that is new to it.
// Numbers have a fixed width: the shim's code is cold at every op, and each branch in it is mispredicted.
//
//   op:    TEXT(name) int32(forward thread, or -1) bool(gradients are on) PART...
//   TEXT:  uint32(size) bytes
//
// A PART, and each value in `arguments`, is a tag and what follows it below.

namespace kprof::record {

inline constexpr std::size_t max_op_bytes = 1 << 20;

enum class OpTag : std::uint8_t {
  // Parts
  source,      ///< TEXT
  collective,  ///< TEXT(group), and an int64 each for the bytes, the size, the rank and the peer, or -1
  arguments,   ///< uint16(count) values
  // Values
  unknown,
  none,
  boolean,        ///< bool
  integer,        ///< int64
  real,           ///< double
  text,           ///< TEXT
  list,           ///< uint16(count) values
  plain_tensor,   ///< uint8(index in `plain_types`) uint8(rank), and for each dimension uint32(size)
                  ///< uint32(stride)
  tensor,         ///< TEXT(type), a `list` of sizes, and a `list` of strides or `none`
  sparse_tensor,  ///< Or a nested one. A shape would claim work that is not done.
};

/// In the order of c10::ScalarType, which PyTorch's files rely on. The rarer ones keep PyTorch's names.
inline constexpr std::array<std::string_view, 16> plain_types{
    "u8",          "i8",           "i16",           "i32",  "i64",   "f16",    "f32",    "f64",
    "ComplexHalf", "ComplexFloat", "ComplexDouble", "bool", "QInt8", "QUInt8", "QInt32", "bf16"};

}  // namespace kprof::record
