#include "gen/emulator/tma.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace kprof::gen {
namespace {

constexpr int line_bytes = 128;

using Point = std::array<std::int64_t, 4>;

/// Null if it lies outside.
std::byte* element_at(const EmulatedMap& tensor, const Point& point) {
  const TensorMap& map = tensor.map;
  std::int64_t offset = 0;
  for (int axis = 0; axis < map.rank; ++axis) {
    if (point[axis] < 0 || point[axis] >= map.extents[axis]) return nullptr;
    offset += point[axis] * (axis == 0 ? map.element_bytes() : map.byte_strides[axis - 1]);
  }
  return tensor.start + offset;
}

/// im2col goes on to the next window: across, then down, then to the next image.
void go_to_next_line(const TensorMap& map, Point& corner) {
  if (map.rank == 3) return static_cast<void>(++corner[1]);
  for (std::size_t side = 0; side < 2; ++side) {
    std::int64_t& pixel = corner[1 + side];
    pixel += map.steps[side];
    if (pixel < map.extents[1 + side] + map.upper[side]) return;
    pixel = map.lower[side];
  }
  ++corner[3];
}

/// `take(offset, element)` gets each place in shared memory, and the element that belongs there or null.
void for_each_element(const EmulatedMap& tensor, const BoxPlace& place, std::uint32_t offset,
                      const auto& take) {
  const TensorMap& map = tensor.map;
  if (offset % line_bytes != 0) throw Error("a box does not start at a multiple of 128 bytes");
  if (place.rank != map.rank) throw Error("a map of {} axes gets {} coordinates", map.rank, place.rank);
  Point corner{place.corner[0], place.corner[1], place.corner[2], place.corner[3]};
  for (int line = 0; line < map.box[1]; ++line, go_to_next_line(map, corner)) {
    for (int item = 0; item < map.box[0]; ++item) {
      const Point point{corner[0] + item, corner[1] + place.tap[0], corner[2] + place.tap[1], corner[3]};
      take(swizzle(offset + line_bytes * line + map.element_bytes() * item), element_at(tensor, point));
    }
  }
}

/// To the nearest, ties to even.
void round_to_tf32(std::byte* element) {
  constexpr std::uint32_t exponent = 0x7F800000;
  constexpr std::uint32_t dropped = 0x1FFF;
  std::uint32_t bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  if ((bits & exponent) != exponent) bits = (bits + dropped / 2 + (bits >> 13 & 1)) & ~dropped;
  std::memcpy(element, &bits, sizeof bits);
}

}  // namespace

EmulatedMap::EmulatedMap(const TensorMap& layout, void* buffer)
    : map(layout), start(static_cast<std::byte*>(buffer) + layout.byte_offset) {
  if (map.rank == 0) return;
  const auto lie_in = [](const auto& values, std::int64_t low, std::int64_t high) {
    return std::ranges::all_of(values, [&](std::int64_t value) { return low <= value && value <= high; });
  };
  const auto strides = std::span(map.byte_strides).first(map.rank - 1);
  const bool is_aligned = reinterpret_cast<std::intptr_t>(start) % 16 == 0 &&
                          std::ranges::all_of(strides, [](std::int64_t stride) { return stride % 16 == 0; });
  if (!is_aligned || !lie_in(strides, 0, (1LL << 40) - 1) ||
      !lie_in(std::span(map.extents).first(map.rank), 1, 1LL << 32) || !lie_in(map.box, 1, 256) ||
      map.box[0] * map.element_bytes() != line_bytes || !lie_in(map.steps, 1, 8) ||
      !lie_in(map.lower, -128, 127) || !lie_in(map.upper, -128, 127))
    throw Error("a tensor map is beyond what TMA can do");
}

std::int64_t load_box(const EmulatedMap& source, const BoxPlace& place, std::span<const Region> regions,
                      SharedMemory& shared, std::uint32_t offset) {
  const int size = source.map.element_bytes();
  for_each_element(source, place, offset, [&](std::uint32_t at, const std::byte* element) {
    std::byte* target = shared.at(at, size);
    if (!element) return static_cast<void>(std::memset(target, 0, size));
    check_global(regions, element, size, false);
    std::memcpy(target, element, size);
    if (source.map.element == TensorMap::Element::tf32) round_to_tf32(target);
  });
  return std::int64_t{line_bytes} * source.map.box[1];
}

void store_box(const EmulatedMap& target, const BoxPlace& place, std::span<const Region> regions,
               SharedMemory& shared, std::uint32_t offset) {
  const int size = target.map.element_bytes();
  for_each_element(target, place, offset, [&](std::uint32_t at, std::byte* element) {
    if (!element) return;
    check_global(regions, element, size, true);
    const std::uint32_t within = at % SharedMemory::chunk;
    std::memcpy(element, shared.read_async(at - within) + within, size);
  });
}

}  // namespace kprof::gen
