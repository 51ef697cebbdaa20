#pragma once

#include <optional>

#include "gen/kernel.h"

// Operands whose rows are the windows of a convolution.

namespace kprof::gen::cuda {

/// Tap t of the window at position p is pixel `first + stride * p + dilation * t`, where the taps of a
/// negative dilation count from the last. A pixel outside `extent` is padding.
struct WindowSide {
  std::int64_t positions = 1, stride = 1, first = 0, taps = 1, dilation = 1;
  std::int64_t extent = 1;
  std::int64_t pitch = 0;  ///< Elements from one pixel to the next.
};

/// Rows go by image, down and across. The depth goes by the taps down, those across, and contiguous channels.
struct Window {
  int buffer = 0;
  Type type = Type::f32;
  std::int64_t offset = 0;  ///< Of the first image's pixel 0, 0.
  std::int64_t images = 1, image_pitch = 0, channels = 1;
  WindowSide down, across;
};

std::optional<Window> window_of(const Operand& operand);

/// For TMA's im2col mode, if that can take it. Its box is still to be set.
std::optional<TensorMap> im2col_map_of(const Window& window);

inline constexpr int stacking_pack = 2;  ///< As a schedule's `pack`.

/// Whether `a` has windows that overlap, and pixels too small for whole chunks, as a network's stem has.
bool has_thin_pixels(const Nest& nest);

/// For such a nest. It gets a copy of `a` in which each pixel holds all the taps below it, so that a window
/// is one run of memory, and a copy of `b` in that order. Returns the nests that make them.
std::vector<Nest> stack_taps(Lowered& lowered, Nest& nest);

}  // namespace kprof::gen::cuda
