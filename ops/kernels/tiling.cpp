#include "ops/kernels/tiling.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace kprof {
namespace {

std::int64_t parts_of(std::int64_t size, std::int64_t part) {
  return (std::max<std::int64_t>(size, 1) - 1) / part + 1;
}

/// Grids are whole clusters.
Tiling::Size tiles_along(Tiling::Size size, std::int64_t tile, std::int64_t cluster) {
  return {parts_of(size.least, tile), parts_of(size.most, tile * cluster) * cluster};
}

}  // namespace

bool Tiling::allows(const std::array<std::uint32_t, 3>& grid, Size rows, Size columns,
                    std::int64_t multiprocessors) const {
  const auto [x, y, z] = grid;
  // A third axis is a split of the sum, or a batch.
  if (z != 1 || x == 0 || y == 0 || y > UINT16_MAX) return true;
  if (is_routed) {
    const Size across = tiles_along(columns, tile[0], cluster[0]);
    return y == 1 || (std::cmp_less_equal(across.least, x) && std::cmp_less_equal(x, across.most));
  }
  const std::int64_t blocks = std::int64_t{x} * y;
  // A persistent kernel has a block for each multiprocessor, or nearly.
  const bool may_persist =
      multiprocessors == 0 || (blocks <= multiprocessors && 8 * blocks > 7 * multiprocessors);
  const auto covers = [&](int side) {
    const Size across = tiles_along(columns, tile[side], cluster[side]);
    const Size down = tiles_along(rows, tile[1 - side], cluster[1 - side]);
    const std::int64_t fewest = std::max(down.least, parts_of(blocks, across.most));
    return fewest <= down.most && (may_persist || fewest <= blocks / across.least);
  };
  return covers(0) || (may_be_turned && covers(1));
}

std::optional<Tiling> tiling_of(std::string_view kernel) {
  static const RE2 nvjet(R"(^nvjet_\w*?_([1-9]\d{1,3}|8)x([1-9]\d{1,3}|8)_\d+x\d+_([1-9]\d?)x([1-9]\d?)_)");
  static const RE2 older(R"(^(?:ampere|turing|volta)_\w*gemm_\w*?([1-9]\d{1,3})x([1-9]\d{1,3})_)");
  static const RE2 of_experts(R"(^bmm_\w*?_t([1-9]\d{1,3})x([1-9]\d{0,3})x\w*_c(?:ga)?([1-9])x\w*_transOut)");
  if (contains(kernel, "splitK")) return std::nullopt;
  Tiling tiling;
  auto& [tile, cluster, is_routed, may_be_turned] = tiling;
  may_be_turned = !kernel.ends_with("_TNT") && !kernel.ends_with("_TNN") && !kernel.ends_with("_tn");
  is_routed = RE2::PartialMatch(kernel, of_experts, tile.data(), &tile[1], cluster.data());
  const bool is_tiled =
      is_routed || RE2::PartialMatch(kernel, nvjet, tile.data(), &tile[1], cluster.data(), &cluster[1]) ||
      RE2::PartialMatch(kernel, older, tile.data(), &tile[1]);
  return is_tiled ? std::optional(tiling) : std::nullopt;
}

}  // namespace kprof
