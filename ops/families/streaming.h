#pragma once

#include <string_view>

#include "ops/operands.h"

// What the families that are bound by memory have in common.

namespace kprof {

/// Nominal FLOPs for each element, in either direction.
inline constexpr int norm_flops = 8;
inline constexpr int softmax_flops = 5;

/// A call that reads `read` bytes and writes `output`. Its params are the shape and type of `subject`, and
/// the output's shape if that differs. Its backward op is taken to move the same, and the output's gradient
/// too.
Cost streaming_cost(const Tensor& subject, const Tensor& output, Count flops, Count read);

/// Each of the named arguments that is a tensor, read once. Names are separated by spaces.
Count bytes_of_each(Operands& op, std::string_view names);

/// The position of the dimension that `dim` names, which counts from the end if it is negative.
std::size_t axis_of(std::int64_t dim, const Tensor& tensor);

/// The same for an argument. Where none was recorded, `usual` is assumed.
std::size_t axis_argument(Operands& op, const Tensor& tensor, std::int64_t usual);

/// The type that the `dtype` argument asks for, or else `usual`.
Dtype requested_dtype(const Operands& op, Dtype usual);

/// Complex types too.
constexpr bool is_floating(Dtype dtype) { return dtype > Dtype::i64; }

}  // namespace kprof
