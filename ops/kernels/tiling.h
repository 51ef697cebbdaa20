#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kprof {

/// How a product's kernel cuts the result into blocks, which lets its grid confirm a size.
struct Tiling {
  struct Size {
    std::int64_t least = 1, most = 1;
  };

  std::array<std::int64_t, 2> tile{};  ///< Columns by rows.
  std::array<std::int64_t, 2> cluster{1, 1};
  /// The grid's first axis alone covers the columns, with the tile's first side. The other follows the
  /// routing.
  bool is_routed = false;
  bool may_be_turned = true;  ///< Rows by columns cannot be ruled out, as it can for a linear layer's layout.

  /// Can the grid compute a result of such a size? True where it tells nothing. `multiprocessors` is zero if
  /// unknown.
  bool allows(const std::array<std::uint32_t, 3>& grid, Size rows, Size columns,
              std::int64_t multiprocessors) const;
};

/// Nothing unless the name tells the tile, and no tile is split among blocks.
std::optional<Tiling> tiling_of(std::string_view kernel);

}  // namespace kprof
