#pragma once

#include "gen/cuda/runtime/tiles.cuh"

// ---- What the attention loops share ----
// A block takes a tile of queries through their keys, `tile_k` at a time. No score is stored: the weighted
// sums are kept relative to the greatest score so far, and are scaled down when that rises.

/// Later rows come first, since a causal mask gives them the most keys. `band` batches are walked together,
/// which is few enough for their keys to stay in L2.
template <class P>
INLINE Tile query_tile_at(Index number) {
  constexpr Index down = ceil_divide(P::rows, P::tile_m);
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  constexpr Index last_band = (P::batches - 1) % P::band + 1;
  const Index part = number / across % P::parts;
  const Index band_start = number / (across * P::parts * P::band * down) * P::band;
  const Index in_band = number / (across * P::parts) % (P::band * down);
  const bool is_last = band_start + P::band > P::batches;
  const Index batch = band_start + (is_last ? in_band % last_band : in_band % P::band);
  const Index from_last = is_last ? in_band / last_band : in_band / P::band;
  return {
      batch, part * P::batches + batch, (down - 1 - from_last) * P::tile_m, number % across * P::tile_n, 0,
      0};
}

struct Keys {
  Index first, end;

  INLINE bool meets(Index front, int count) const { return first < front + count && front < end; }
  INLINE bool covers(Index front, int count) const { return first <= front && front + count <= end; }
};

/// Those that the mask leaves to a row. A row that does not exist has none.
template <class P>
INLINE Keys keys_of(const Tensors& t, Index batch, Index row) {
  if (!has_row<P, P::tile_m>(t, row)) return {0, 0};
  return {static_cast<Index>(P::first_key(t, batch, row)), static_cast<Index>(P::end_key(t, batch, row))};
}

struct SeenKeys {
  Keys by_any, by_all;
};

/// Of `Rows` rows from `top` on. A whole warp calls it.
template <class P, int Rows>
INLINE SeenKeys seen_keys(const Tensors& t, Index batch, Index top) {
  SeenKeys seen{{P::depth, 0}, {0, P::depth}};
  const auto include = [&](const Keys& any, const Keys& all) {
    seen.by_any = {minimum(seen.by_any.first, any.first), maximum(seen.by_any.end, any.end)};
    seen.by_all = {maximum(seen.by_all.first, all.first), minimum(seen.by_all.end, all.end)};
  };
  ROLLED for (int row = thread_index() % 32; row < Rows; row += 32) {
    const Keys own = keys_of<P>(t, batch, top + row);
    include(own.first < own.end ? own : seen.by_any, own);
  }
  const auto traded = [](const Keys& keys, int mask) {
    return Keys{shuffle_xor(keys.first, mask), shuffle_xor(keys.end, mask)};
  };
  UNROLL for (int mask = 16; mask > 0; mask /= 2)
    include(traded(seen.by_any, mask), traded(seen.by_all, mask));
  return {{uniform(seen.by_any.first), uniform(seen.by_any.end)},
          {uniform(seen.by_all.first), uniform(seen.by_all.end)}};
}

/// The keys that a block walks, from the start of a step. The parts of a split share those evenly.
template <class P>
INLINE Keys walked_keys(const Tensors& t, const Tile& tile) {
  const Keys seen = seen_keys<P, P::tile_m>(t, tile.batch, tile.top).by_any;
  const Index first = seen.first / P::tile_k * P::tile_k;
  if constexpr (P::parts == 1) return {first, seen.end};
  const Index share = ceil_divide(maximum<Index>(seen.end - first, 0), P::parts * P::tile_k) * P::tile_k;
  const Index start = first + tile.result_batch / P::batches * share;
  return {start, minimum(start + share, seen.end)};
}

/// Turns a run of q k sums into scores. At an edge, those outside `keys` become -inf.
template <class P, bool IsEdge, int Width>
INLINE void score_run(float (&run)[Width], const Tensors& t, Index batch, Index row, Index key,
                      const Keys& keys) {
  float scores[Width] = {};
  if (!IsEdge || keys.meets(key, Width))
    P::score(scores, t, batch, row, key, IsEdge ? count_at<P::depth, Width>(key) : Width, run);
  UNROLL for (int i = 0; i < Width; ++i)
    run[i] = !IsEdge || keys.meets(key + i, 1) ? scores[i] : -infinity();
}

/// One row's softmax so far. `Lanes` neighbouring lanes share the row, and each has a part of its total.
template <int Lanes>
struct RunningSoftmax {
  float most = -infinity();
  float total = 0;

  /// e to the power of a score less the greatest. While all are -inf, it is 0.
  INLINE float weight(float score) const {
    return power_of_two((score - (most == -infinity() ? 0 : most)) * 1.44269504F);
  }

  /// Takes the greatest of this lane's new scores. Returns the factor for the sums so far.
  INLINE float raise(float greatest) {
    UNROLL for (int mask = 1; mask < Lanes; mask *= 2)
      greatest = larger_number(greatest, shuffle_xor(greatest, mask));
    const float before = most;
    most = larger_number(most, greatest);
    const float factor = weight(before);
    total *= factor;
    return factor;
  }

  /// Turns a score into its weight, and counts that.
  INLINE void weigh(float& score) {
    score = weight(score);
    total += score;
  }

  /// Gives each lane the whole total.
  INLINE void gather() {
    UNROLL for (int mask = 1; mask < Lanes; mask *= 2)
      total += shuffle_xor(total, mask);
  }
};

template <class P, int Lanes>
INLINE void finish_queries(const Tensors& t, const Tile& tile, int row, int column,
                           const float (&sums)[P::width], const RunningSoftmax<Lanes>& softmax) {
  const Index left = tile.left + column;
  if (has_run<P>(t, tile, row, column)) {
    finish_attention<P>(t, tile.result_batch, tile.top + row, left, count_at<P::columns, P::width>(left),
                        sums, softmax.most, softmax.total);
  }
}
