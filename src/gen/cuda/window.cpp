#include "gen/cuda/window.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gen/cuda/hardware.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/transforms.h"

namespace kprof::gen::cuda {
namespace {

// The limits of an im2col map with four axes.
constexpr Interval corners{-128, 127};
constexpr std::int64_t most_stride = 8, most_tap_offset = 255;

/// Adds sums that are at most 0 wherever `condition` holds, and only there. False if there are none.
bool gather_limits(const Expr& condition, std::vector<Linear>& limits) {
  const Exprs& sides = condition->operands;
  if (condition->op == Op::both) return gather_limits(sides[0], limits) && gather_limits(sides[1], limits);
  if (condition->op != Op::less_equal || sides[0]->type != Type::index) return is_constant(condition, 1);
  limits.push_back(Linear(sides[0]).add(Linear(sides[1]), -1));
  return true;
}

/// Takes the limits that are about this side, and moves `start` to its pixel 0. Either axis may be null.
std::optional<WindowSide> side_of(const Linear& offset, const Expr& position, const Expr& tap,
                                  std::vector<Linear>& limits, std::int64_t& start) {
  const std::int64_t by_position = position ? offset.factor_of(position) : 0;
  const std::int64_t by_tap = tap ? offset.factor_of(tap) : 0;
  if ((position && by_position <= 0) || (tap && by_tap == 0)) return std::nullopt;
  WindowSide side{.pitch = std::gcd(by_position, by_tap)};
  Linear pixel;
  if (position) {
    std::tie(side.positions, side.stride) = std::pair(extent_of(position), by_position / side.pitch);
    pixel.add(Linear(position), side.stride);
  }
  if (tap) {
    std::tie(side.taps, side.dilation) = std::pair(extent_of(tap), by_tap / side.pitch);
    pixel.add(Linear(tap), side.dilation);
  }
  if (pixel.terms.empty()) return side;

  Interval inside = pixel.range();
  std::erase_if(limits, [&](const Linear& limit) {
    const std::int64_t multiple = limit.factor_of(pixel.terms[0].atom) / pixel.terms[0].factor;
    if (multiple == 0 || !is_constant(Linear(limit).add(pixel, -multiple).expr())) return false;
    const std::int64_t bound = floor_divide(-limit.constant, std::abs(multiple));
    if (multiple > 0) inside.high = std::min(inside.high, bound);
    if (multiple < 0) inside.low = std::max(inside.low, -bound);
    return true;
  });
  side.first = pixel.range().low - inside.low;
  side.extent = inside.high - inside.low + 1;
  start += inside.low * side.pitch;
  return side.extent > 0 ? std::optional(side) : std::nullopt;
}

std::optional<Window> window_with(const PlainRead& read, Exprs rows, const Exprs& taps, const Expr& channel) {
  const Linear offset(read.offset());
  std::vector<Linear> limits;
  if (!gather_limits(read.inside, limits)) return std::nullopt;
  rows.insert(rows.begin(), 3 - rows.size(), nullptr);
  std::int64_t start = offset.constant;
  const auto down = side_of(offset, rows[1], taps[0], limits, start);
  const auto across = side_of(offset, rows[2], taps[1], limits, start);
  if (!down || !across || !limits.empty() || start < 0) return std::nullopt;
  return Window{.buffer = read.load->id,
                .type = read.load->type,
                .offset = start,
                .images = rows[0] ? extent_of(rows[0]) : 1,
                .image_pitch = rows[0] ? offset.factor_of(rows[0]) : 0,
                .channels = extent_of(channel),
                .down = *down,
                .across = *across};
}

/// How far beyond the last pixel the last window's corner lies.
std::int64_t upper_corner(const WindowSide& side) {
  return side.first + (side.positions - 1) * side.stride - (side.extent - 1);
}

bool suits_im2col(const WindowSide& side) {
  return corners.contains({side.first, side.first}) &&
         corners.contains({upper_corner(side), upper_corner(side)}) && side.stride <= most_stride &&
         (side.taps - 1) * std::abs(side.dilation) <= most_tap_offset;
}

Expr linear(std::int64_t constant, std::initializer_list<std::pair<Expr, std::int64_t>> terms) {
  Linear sum(constant);
  for (const auto& [index, factor] : terms) sum.add(Linear(index), factor);
  return sum.expr();
}

Expr where_below(const Expr& index, std::int64_t end, const Expr& value) {
  const Expr is_inside = binary(Op::both, binary(Op::less_equal, index_constant(0), index),
                                binary(Op::less, index, index_constant(end)));
  return select(is_inside, value, constant(0, value->type));
}

/// Without padding, the taps across and their channels are one axis. This takes them apart again.
std::optional<Window> window_with_taps(const Operand& operand) {
  std::optional<Window> window = window_of(operand);
  if (!window || window->across.taps > 1 || window->across.extent != window->across.positions) return window;
  WindowSide& across = window->across;
  const std::int64_t pixel = std::gcd(window->channels, across.pitch);
  across.taps = std::exchange(window->channels, pixel) / pixel;
  across.stride = std::exchange(across.pitch, pixel) / pixel;
  across.extent = (across.positions - 1) * across.stride + across.taps;
  return window;
}

Exprs without_constants(const Exprs& axes) {
  return filtered(axes, [](const Expr& axis) { return !is_constant(axis); });
}

}  // namespace

std::optional<Window> window_of(const Operand& operand) {
  const auto read = plain_read(operand.value);
  const Exprs& depth = operand.depth;
  if (!read || !operand.batch.empty() || operand.rows.empty() || operand.rows.size() > 3 || depth.empty() ||
      depth.size() > 3 || stride_along(read->offset(), depth.back()) != 1 ||
      !std::ranges::all_of(Linear(read->offset()).terms,
                           [](const auto& t) { return t.atom->op == Op::axis; }))
    return std::nullopt;
  if (depth.size() == 3) return window_with(*read, operand.rows, {depth[0], depth[1]}, depth[2]);
  const Expr tap = depth.size() == 2 ? depth[0] : nullptr;
  const auto down = window_with(*read, operand.rows, {tap, nullptr}, depth.back());
  const bool goes_down = down && operand.rows.size() > 1 && suits_im2col(down->down);
  return goes_down ? down : window_with(*read, operand.rows, {nullptr, tap}, depth.back());
}

std::optional<TensorMap> im2col_map_of(const Window& window) {
  const auto& [buffer, type, offset, images, image_pitch, channels, down, across] = window;
  const int size = size_of(type);
  // A step must not run on from one tap into the next.
  const bool has_whole_steps = down.taps * across.taps == 1 || channels * size % line_bytes == 0;
  if (!has_whole_steps || !suits_im2col(down) || !suits_im2col(across) ||
      images * down.positions * across.positions > INT32_MAX / 2)
    return std::nullopt;
  const auto pair = [&](const auto& of) {
    return std::array{static_cast<int>(std::invoke(of, window.across)),
                      static_cast<int>(std::invoke(of, window.down))};
  };
  TensorMap map{.buffer = buffer,
                .byte_offset = offset * size,
                .element = TensorMap::element_for(type),
                .rank = 4,
                .extents = {channels, across.extent, down.extent, images},
                .byte_strides = {across.pitch * size, down.pitch * size, image_pitch * size},
                .steps = pair(&WindowSide::stride),
                .lower = pair(&WindowSide::first),
                .upper = pair(upper_corner)};
  return map.complete_strides() ? std::optional(map) : std::nullopt;
}

bool has_thin_pixels(const Nest& nest) {
  const auto window = window_with_taps(nest.a);
  return window && window->type == nest.b.value->type &&
         window->channels * size_of(window->type) % chunk_bytes != 0 && window->down.taps > 1 &&
         window->down.dilation > 0 && window->across.dilation == 1 &&
         window->across.taps > window->across.stride;
}

std::vector<Nest> stack_taps(Lowered& lowered, Nest& nest) {
  const auto [buffer, type, offset, images, image_pitch, channels, down, across] =
      window_with_taps(nest.a).value();
  const std::int64_t items = chunk_bytes / size_of(type);
  const std::int64_t stacked = round_up(down.taps * channels, items);
  const Expr image = lowered.new_axis("image", images);
  const Expr y = lowered.new_axis("y", down.positions);
  const Expr column = lowered.new_axis("column", (across.positions - 1) * across.stride + across.taps);
  const Expr item = lowered.new_axis("item", stacked);
  const Expr tap_down = floor_divide(item, channels);
  const Expr channel = modulo(item, channels);

  const Expr pixel_y = linear(down.first, {{y, down.stride}, {tap_down, down.dilation}});
  const Expr pixel_x = linear(across.first, {{column, 1}});
  const Expr source =
      linear(offset, {{image, image_pitch}, {pixel_y, down.pitch}, {pixel_x, across.pitch}, {channel, 1}});
  const Expr value = where_below(
      item, down.taps * channels,
      where_below(pixel_y, down.extent, where_below(pixel_x, across.extent, load(buffer, type, {source}))));
  const Exprs axes{image, y, column, item};
  const int copy = lowered.add_scratch("stacked_a", type, extent_of(axes));
  const Nest copies_a = classify(lowered, axes, Store{"stacked_a", value, copy, flat_index(axes)});

  const Expr line = lowered.new_axis("line", images * down.positions);
  const Expr x = lowered.new_axis("x", across.positions);
  const Expr k = lowered.new_axis("k", across.taps * stacked);
  const Expr place = linear(0, {{line, extent_of(column) * stacked}, {x, across.stride * stacked}, {k, 1}});
  nest.a = {load(copy, type, {place}), {}, without_constants({line, x}), {k}};
  nest.depth = {k};

  const Expr tap_across = lowered.new_axis("tap", across.taps);
  const Expr old_k = linear(0, {{tap_down, across.taps * channels}, {tap_across, channels}, {channel, 1}});
  nest.b.value =
      where_below(item, down.taps * channels, substitute(nest.b.value, unflattened(old_k, nest.b.depth)));
  nest.b.depth = {tap_across, item};
  return {copies_a, repack(lowered, nest.b, "packed_b", items)};
}

}  // namespace kprof::gen::cuda
