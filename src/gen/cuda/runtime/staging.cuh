#pragma once

#include "gen/cuda/runtime/ring.cuh"

// ---- Results of 16 bits, stored by TMA ----
// A warp finishes its sums where they lie in its registers. It puts each 16 rows by 64 columns into a box of
// its own in shared memory, so it waits for no other warp. An addend, such as a residual, comes by the same
// boxes while the tile is being multiplied.

template <class P>
class Staging {
 public:
  /// `row` is the warp's first in a tile. Each of its slabs of 16 rows lies 64 below the one before.
  INLINE Staging(const Maps& maps, int warp, int row) : maps_(maps), warp_(warp), row_(row) {}

  INLINE void fetch_addend(const Tile& tile) const {
    static_assert(P::staged_boxes == boxes, "each addend has a box");
    if (!is_first_lane()) return;
    tma_store_wait<0>();
    mbarrier_arrive_expecting(addend_barrier<P>(warp_), boxes * box_bytes);
    UNROLL for (int box = 0; box < boxes; ++box)
      tma_load(place_of(box), maps_.addend, addend_barrier<P>(warp_), x(tile, box), y(tile, box), z(tile));
  }

  template <class Sum, int Slabs, int Blocks>
  INLINE void finish(const Tensors& t, const Tile& tile, const Sum (&sums)[Slabs][Blocks][4]) {
    if constexpr (P::stages_addend) mbarrier_wait(addend_barrier<P>(warp_), parity_++ % 2);
    finish_boxes<0>(t, tile, sums);
  }

  /// Shared memory must outlast the stores.
  INLINE void drain() const {
    if (is_first_lane()) tma_store_wait<0>();
  }

 private:
  using Result = typename P::Result;
  static constexpr int box_bytes = 16 * line_bytes;
  // Boxes go down the slabs first, so that a bias need not stay in registers.
  static constexpr int slabs = P::tile_m / P::warps_m / 16;
  static constexpr int boxes = slabs * P::tile_n / 64;

  static INLINE bool is_first_lane() { return thread_index() % 32 == 0; }
  INLINE u32 place_of(int box) const {
    return P::boxes_at + (warp_ * P::staged_boxes + box % P::staged_boxes) * box_bytes;
  }
  static INLINE int x(const Tile& tile, int box) { return static_cast<int>(tile.left) + box / slabs * 64; }
  INLINE int y(const Tile& tile, int box) const {
    return static_cast<int>(tile.top) + row_ + box % slabs * 64;
  }
  static INLINE int z(const Tile& tile) { return static_cast<int>(tile.batch); }

  /// Recursive, since the compiler leaves a long loop rolled whatever it is told, and the sums then in
  /// memory.
  template <int Box, class Sums>
  INLINE void finish_boxes(const Tensors& t, const Tile& tile, const Sums& sums) const {
    // Where registers are short, this branch also keeps ptxas from starting on later boxes, and spilling.
    constexpr bool is_tight = P::ping_pong || P::stream_k > 0 || gathers<P>;
    if (is_tight && x(tile, Box) + static_cast<int>(opaque(0)) >= P::columns) return;
    if (Box == 0 && is_first_lane()) tma_store_wait<0>();
    if (Box >= P::staged_boxes && is_first_lane()) tma_store_wait<P::staged_boxes - 1>();
    sync_warp();
    UNROLL for (int quarter = 0; quarter < 4; ++quarter)
      finish_quarter(t, tile, Box, quarter, &sums[Box % slabs][Box / slabs * 8 + 2 * quarter]);
    fence_proxy_async();
    sync_warp();
    if (is_first_lane()) tma_store(maps_.result, place_of(Box), x(tile, Box), y(tile, Box), z(tile));
    if constexpr (Box + 1 < boxes) finish_boxes<Box + 1>(t, tile, sums);
  }

  /// 16 rows by 16 columns, as four matrices that go down the rows first.
  template <class Sum>
  INLINE void finish_quarter(const Tensors& t, const Tile& tile, int box, int quarter,
                             const Sum (*sums)[4]) const {
    const int lane = thread_index() % 32;
    const u32 place = place_of(box) + swizzled(lane % 16, 2 * quarter + lane / 16);
    u32 pairs[4] = {};
    if constexpr (P::stages_addend) ldmatrix<false>(pairs, place);
    UNROLL for (int i = 0; i < 4; ++i) {
      const int row = row_ + box % slabs * 64 + i % 2 * 8 + lane / 4;
      const int column = box / slabs * 64 + 16 * quarter + i / 2 * 8 + lane % 4 * 2;
      const auto held = bit_cast<Items<Result, 2>>(pairs[i]);
      const float addends[2] = {widen(held.at[0]), widen(held.at[1])};
      const Sum own[2] = {sums[i / 2][i % 2 * 2], sums[i / 2][i % 2 * 2 + 1]};
      float values[2];
      // Beyond an edge the last pair's inputs are read again, which takes no branch.
      P::evaluate_pair(values, t, tile.batch, within<P::rows, P::cluster_m * P::tile_m>(tile.top + row, 1),
                       within<P::columns, P::cluster_n * P::tile_n>(tile.left + column, 2), 2, own, addends);
      pairs[i] = narrow_pair<Result>(values[0], values[1]);
    }
    stmatrix(place, pairs);
  }

  template <Index End, int Multiple>
  static INLINE Index within(Index start, int count) {
    return End % Multiple == 0 ? start : minimum<Index>(start, End - count);
  }

  const Maps& maps_;
  int warp_, row_;
  u32 parity_ = 0;
};
