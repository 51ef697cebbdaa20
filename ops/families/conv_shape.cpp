#include "ops/families/conv_shape.h"

#include <algorithm>
#include <numeric>

namespace kprof {

std::int64_t output_size(std::int64_t input, const ConvAxis& axis) {
  const std::int64_t room = (2 * Count(axis.pad) + input - axis.reach()).value();
  return room < 0 ? 0 : (Count(room / axis.stride) + 1).value();
}

std::int64_t transposed_output_size(std::int64_t input, const ConvAxis& axis, std::int64_t output_pad) {
  const Count size = (Count(input) - 1) * axis.stride - 2 * Count(axis.pad) + axis.reach() + output_pad;
  return std::max<std::int64_t>(size.value(), 0);
}

// Tap t reads t*dilation - pad + stride*j for each output j. Taps `period` apart fall on the same residue
// modulo the stride, where their runs of positions can overlap; taps on different residues never meet.
//
// With a kernel of 3, a stride of 2, no pad and 3 outputs, the period is 2. Tap 0 reads {0, 2, 4}, and tap 2
// reads {2, 4, 6}, of which only 6 is new. Tap 1 reads {1, 3, 5}. That is 7 positions.
std::int64_t positions_read(std::int64_t input, std::int64_t output, const ConvAxis& axis) {
  constexpr std::int64_t most_taps = 1 << 20;
  if (axis.kernel > most_taps) return input;
  const std::int64_t period = axis.stride / std::gcd(axis.stride, axis.dilation);
  Total count = 0;
  for (std::int64_t first_tap = 0; first_tap < std::min(period, axis.kernel); ++first_tap) {
    Total unread = 0;  // the lowest position that no earlier tap of this residue has reached
    for (Total tap = first_tap; tap < axis.kernel; tap += period) {
      Total begin = tap * axis.dilation - axis.pad;
      const Total end = std::min<Total>(begin + Total{output - 1} * axis.stride + 1, input);
      if (begin < unread) begin += (unread - begin + axis.stride - 1) / axis.stride * axis.stride;
      if (begin < end) count += (end - begin + axis.stride - 1) / axis.stride;
      unread = std::max(unread, end);
    }
  }
  return static_cast<std::int64_t>(count);
}

std::optional<ConvAxis> guess_axis(std::int64_t input, std::int64_t output, std::int64_t kernel) {
  if (output <= 0) return std::nullopt;
  const std::int64_t ratio = std::max<std::int64_t>(input / output, 1);
  for (const Count stride : {Count(ratio), Count(ratio) + 1, Count(ratio) - 1, Count(1)}) {
    // Unpadded patches, then the padding that keeps the size, then the rest of the usual ones.
    const std::int64_t likeliest = stride >= kernel ? 0 : kernel / 2;
    for (const std::int64_t pad :
         {likeliest, std::int64_t{0}, std::int64_t{1}, std::int64_t{2}, kernel - 1}) {
      const ConvAxis axis{.kernel = kernel, .stride = stride.value(), .pad = pad};
      if (stride > 0 && pad < kernel && output_size(input, axis) == output) return axis;
    }
  }
  return std::nullopt;
}

}  // namespace kprof
