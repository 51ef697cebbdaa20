#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "core/count.h"

namespace kprof {

/// One spatial axis of a convolution. With a kernel of 2, a stride of 3 and a pad of 1, an input of 7 gives 3
/// outputs, which read 5 of its positions:
///
///     position   -1  0  1  2  3  4  5  6  7
///     output      a  a  .  b  b  .  c  c  .
struct ConvAxis {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t pad = 0;
  std::int64_t dilation = 1;

  Count reach() const { return (Count(kernel) - 1) * dilation + 1; }
  std::strong_ordering operator<=>(const ConvAxis&) const = default;
};

/// Zero if the kernel does not fit.
std::int64_t output_size(std::int64_t input, const ConvAxis& axis);
std::int64_t transposed_output_size(std::int64_t input, const ConvAxis& axis, std::int64_t output_pad);

/// How many input positions some tap lands on. A stride wider than the kernel skips the rest.
std::int64_t positions_read(std::int64_t input, std::int64_t output, const ConvAxis& axis);

/// The likeliest stride and padding that turn `input` into `output` without dilation, if there are any.
/// From 224 to 112 with a kernel of 7, they are 2 and 3.
std::optional<ConvAxis> guess_axis(std::int64_t input, std::int64_t output, std::int64_t kernel);

}  // namespace kprof
