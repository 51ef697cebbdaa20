#pragma once

#include "gen/cuda/runtime/attention.cuh"
#include "gen/cuda/runtime/fragments.cuh"

// ---- Attention by mma.sync ----
// Shared memory holds the queries, and one step of keys and of values. The values arrive while the scores are
// computed, and the next keys while the values are weighed. The first product leaves its sums in the layout
// in which the second takes its left operand, so weights stay in registers. With few rows, `warps_k` warps
// take a share of each step's keys, and merge their sums at the end.

/// `Depth` of an operand in shared memory at `Start`, as steps of one line each.
template <class Operand, int Start, int Depth>
struct Panels {
  using X = Operand;
  static constexpr int count = (Depth + line_halves - 1) / line_halves;
  static constexpr int bytes_each = X::tile_rows * line_bytes;
  static constexpr int end = Start + count * bytes_each;

  template <int Threads>
  static INLINE void fetch(const Tensors& t, Index batch, Index top, Index front) {
    UNROLL for (int i = 0; i < count; ++i)
      copy_step<X, Threads>(t, Start + i * bytes_each, thread_index(), batch, top, front + i * line_halves);
    cp_async_commit();
  }

  /// 16 rows by the `slice`th 16 of the depth.
  template <bool IsA>
  static INLINE void load(u32 (&fragment)[4], int row, int slice) {
    load_fragment<X, IsA>(fragment, Start + slice / 4 * bytes_each, row, slice % 4);
  }
};

/// What one warp computes.
template <class P>
struct AttentionWarp {
  using Element = typename P::Q::Element;
  using Q = Panels<typename P::Q, 0, P::Q::depth>;
  using K = Panels<typename P::K, Q::end, P::Q::depth>;
  using V = Panels<typename P::V, K::end, P::tile_k>;
  static_assert(V::end <= P::shared_bytes);

  static constexpr int down = P::tile_m / P::warps_m / 16;
  static constexpr int keys = P::tile_k / P::warps_k;
  static constexpr int columns = P::columns < P::tile_n ? (P::columns + 31) / 32 * 32 : P::tile_n;

  int warp = uniform(thread_index() / 32);
  int row = warp % P::warps_m * down * 16;
  int first_key = P::warps_k == 1 ? 0 : warp / P::warps_m * keys;
  float scores[down][keys / 8][4];
  float sums[down][columns / 8][4] = {};
  RunningSoftmax<4> softmax[down][2];

  INLINE int row_of(int i, int half) const { return row + 16 * i + 8 * half + thread_index() % 32 / 4; }

  INLINE void multiply_keys() {
    UNROLL for (int i = 0; i < down * keys / 8; ++i)
      clear(scores[i % down][i / down]);
    UNROLL for (int slice = 0; slice < (P::Q::depth + 15) / 16; ++slice) {
      u32 a[down][4];
      UNROLL for (int i = 0; i < down; ++i)
        Q::template load<true>(a[i], row + 16 * i, slice);
      UNROLL for (int j = 0; j < keys / 16; ++j) {
        u32 b[4];
        K::template load<false>(b, first_key + 16 * j, slice);
        UNROLL for (int i = 0; i < 2 * down; ++i)
          mma<Element>(scores[i / 2][2 * j + i % 2], a[i / 2], b[i % 2 * 2], b[i % 2 * 2 + 1]);
      }
    }
  }

  template <bool IsEdge>
  INLINE void score(const Tensors& t, const Tile& tile, Index front) {
    UNROLL for (int i = 0; i < down; ++i) {
      UNROLL for (int half = 0; half < 2; ++half) {
        const Index query = tile.top + row_of(i, half);
        const Keys seen = IsEdge ? keys_of<P>(t, tile.batch, query) : Keys{};
        UNROLL for (int j = 0; j < keys / 8; ++j) {
          float run[2] = {scores[i][j][2 * half], scores[i][j][2 * half + 1]};
          score_run<P, IsEdge>(run, t, tile.batch, query, front + first_key + 8 * j + thread_index() % 4 * 2,
                               seen);
          scores[i][j][2 * half] = run[0];
          scores[i][j][2 * half + 1] = run[1];
        }
      }
    }
  }

  /// The `n`th of the values that this lane has of a row.
  template <int Blocks>
  static INLINE float& item(float (&fragments)[Blocks][4], int half, int n) {
    return fragments[n / 2][2 * half + n % 2];
  }

  INLINE void weigh() {
    UNROLL for (int i = 0; i < down; ++i) {
      UNROLL for (int half = 0; half < 2; ++half) {
        float greatest = item(scores[i], half, 0);
        UNROLL for (int n = 1; n < keys / 4; ++n)
          greatest = larger_number(greatest, item(scores[i], half, n));
        const float factor = softmax[i][half].raise(greatest);
        UNROLL for (int n = 0; n < columns / 4; ++n)
          item(sums[i], half, n) *= factor;
        UNROLL for (int n = 0; n < keys / 4; ++n)
          softmax[i][half].weigh(item(scores[i], half, n));
      }
    }
  }

  INLINE void multiply_values() {
    UNROLL for (int slice = 0; slice < keys / 16; ++slice) {
      u32 a[down][4];
      UNROLL for (int i = 0; i < 4 * down; ++i) {
        const float(&weights)[4] = scores[i / 4][2 * slice + i % 4 / 2];
        a[i / 4][i % 4] = narrow_pair<Element>(weights[i % 2 * 2], weights[i % 2 * 2 + 1]);
      }
      UNROLL for (int j = 0; j < columns / 16; ++j) {
        if (16 * j >= P::columns) break;
        u32 b[4];
        V::template load<false>(b, 16 * j, first_key / 16 + slice);
        UNROLL for (int i = 0; i < 2 * down; ++i)
          mma<Element>(sums[i / 2][2 * j + i % 2], a[i / 2], b[i % 2 * 2], b[i % 2 * 2 + 1]);
      }
    }
  }

  /// Gives the first warp of each row the sums of the others, through shared memory.
  INLINE void merge() {
    static_assert(down == 1 && (columns / 8 + 1) * 16 * P::threads <= P::shared_bytes);
    using Four = Items<float, 4>;
    const auto place = [](int thread, int j) { return 16 * (j * P::threads + thread); };
    RunningSoftmax<4>(&rows)[2] = softmax[0];
    sync_threads();
    store_shared(place(thread_index(), columns / 8), bit_cast<Chunk<16>>(rows));
    UNROLL for (int j = 0; j < columns / 8; ++j)
      store_shared(place(thread_index(), j), bit_cast<Chunk<16>>(sums[0][j]));
    sync_threads();
    if (first_key > 0) return;
    ROLLED for (int other = thread_index() + 32 * P::warps_m; other < P::threads; other += 32 * P::warps_m) {
      const auto theirs = bit_cast<Four>(load_shared<Chunk<16>>(place(other, columns / 8)));
      float own_factors[2];
      float their_factors[2];
      UNROLL for (int half = 0; half < 2; ++half) {
        own_factors[half] = rows[half].raise(theirs.at[2 * half]);
        their_factors[half] = rows[half].weight(theirs.at[2 * half]);
        rows[half].total += their_factors[half] * theirs.at[2 * half + 1];
      }
      UNROLL for (int j = 0; j < columns / 8; ++j) {
        const auto more = bit_cast<Four>(load_shared<Chunk<16>>(place(other, j)));
        UNROLL for (int n = 0; n < 4; ++n)
          sums[0][j][n] = own_factors[n / 2] * sums[0][j][n] + their_factors[n / 2] * more.at[n];
      }
    }
  }

  INLINE void finish(const Tensors& t, const Tile& tile) {
    UNROLL for (int i = 0; i < down; ++i) {
      softmax[i][0].gather();
      softmax[i][1].gather();
      for_each_run(sums[i], [&](int half, int column, const float(&run)[8]) {
        finish_queries<P>(t, tile, row_of(i, half), column, run, softmax[i][half]);
      });
    }
  }
};

template <class P>
INLINE void run_attention_mma(const Tensors& t) {
  using Warp = AttentionWarp<P>;
  const Tile tile = query_tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;
  Warp warp;
  const Keys walked = walked_keys<P>(t, tile);
  const SeenKeys seen = seen_keys<P, 16 * Warp::down>(t, tile.batch, tile.top + warp.row);

  if (walked.first < walked.end) {
    Warp::Q::template fetch<P::threads>(t, tile.batch, tile.top, 0);
    Warp::K::template fetch<P::threads>(t, tile.batch, walked.first, 0);
  }
  ROLLED for (Index front = walked.first; front < walked.end; front += P::tile_k) {
    const bool has_work = seen.by_any.meets(front + warp.first_key, Warp::keys);
    cp_async_wait<0>();
    sync_threads();  // the keys have arrived, and all have left the values
    Warp::V::template fetch<P::threads>(t, tile.batch, tile.left, front);
    if (has_work) warp.multiply_keys();
    cp_async_wait<0>();
    sync_threads();  // the values have arrived, and all have left the keys
    if (front + P::tile_k < walked.end)
      Warp::K::template fetch<P::threads>(t, tile.batch, front + P::tile_k, 0);
    if (!has_work) continue;
    if (seen.by_all.covers(front + warp.first_key, Warp::keys)) {
      warp.template score<false>(t, tile, front);
    } else {
      warp.template score<true>(t, tile, front);
    }
    warp.weigh();
    warp.multiply_values();
  }
  if constexpr (P::warps_k > 1) warp.merge();
  if (warp.first_key == 0) warp.finish(t, tile);
}
