#pragma once

#include "gen/cuda/runtime/attention.cuh"
#include "gen/cuda/runtime/fma_tiles.cuh"

// ---- Attention by fused multiply-add ----
// A warp has 16 rows. Its scores are a small contraction of queries and keys. Their weights pass through
// shared memory, to become the left operand of a second one with the values.

template <class P>
struct FmaAttention {
  using Q = typename P::Q;
  using K = typename P::K;
  using V = Carrier<typename P::V, P::threads>;
  using Scores = float[4][P::tile_k / 32][4];

  static constexpr int weight_line_bytes = 4 * (P::tile_m + 4);
  static constexpr int weights_start = two_steps_bytes<Q, K, P::threads>;
  static constexpr int values_start = weights_start + P::tile_k * weight_line_bytes;
  static_assert(values_start + 2 * V::step_bytes <= P::shared_bytes);

  int row = thread_index() / 8 * 4;
  int column = thread_index() % 8 * 4;
  float sums[4][P::tile_n / 32][4] = {};
  RunningSoftmax<8> softmax[4];

  /// The keys that lanes store at the same time get neighbouring lines, and so other banks.
  INLINE u32 weights_at(int key) const {
    return weights_start + (key / 32 * 32 + key % 4 * 8 + key % 32 / 4) * weight_line_bytes + 4 * row;
  }

  INLINE void weigh(Scores& scores, const Tensors& t, const Tile& tile, Index front) {
    UNROLL for (int i = 0; i < 4; ++i) {
      const Keys seen = keys_of<P>(t, tile.batch, tile.top + row + i);
      float greatest = -infinity();
      UNROLL for (int j = 0; j < P::tile_k / 32; ++j) {
        score_run<P, true>(scores[i][j], t, tile.batch, tile.top + row + i, front + column + 32 * j, seen);
        UNROLL for (int n = 0; n < 4; ++n)
          greatest = larger_number(greatest, scores[i][j][n]);
      }
      const float factor = softmax[i].raise(greatest);
      UNROLL for (int n = 0; n < P::tile_n / 8; ++n)
        sums[i][n / 4][n % 4] *= factor;
    }
    UNROLL for (int n = 0; n < P::tile_k / 8; ++n) {
      float weights[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        weights[i] = scores[i][n / 4][n % 4];
        softmax[i].weigh(weights[i]);
      }
      store_shared(weights_at(column + n / 4 * 32 + n % 4), bit_cast<Chunk<16>>(weights));
    }
  }

  INLINE void multiply_values(const Tensors& t, const Tile& tile, Index front) {
    constexpr int depth = P::V::tile_k;
    const int keys = count_at<P::depth, P::tile_k>(front);
    V values;
    values.fetch(t, tile.batch, tile.left, front);
    ROLLED for (int key = 0; key < keys; key += depth) {
      const u32 stage = values_start + key / depth % 2 * V::step_bytes;
      values.put(stage);
      sync_threads();
      if (key + depth < keys) values.fetch(t, tile.batch, tile.left, front + key + depth);
      UNROLL for (int k = 0; k < depth; ++k)
        multiply_line(sums, weights_at(key + k), stage + k * V::line_bytes + 4 * column);
    }
  }
};

template <class P>
INLINE void run_attention_fma(const Tensors& t) {
  using Lane = FmaAttention<P>;
  using Q = typename P::Q;
  const Tile tile = query_tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;
  Lane lane;
  const Keys walked = walked_keys<P>(t, tile);
  ROLLED for (Index front = walked.first; front < walked.end; front += P::tile_k) {
    const Tile of_scores{tile.batch, tile.batch, tile.top,
                         front,      0,          static_cast<int>(ceil_divide(Q::depth, Q::tile_k))};
    typename Lane::Scores scores = {};
    multiply_steps<Q, typename P::K, P::threads>(scores, t, of_scores, lane.row, lane.column);
    lane.weigh(scores, t, tile, front);
    lane.multiply_values(t, tile, front);
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    lane.softmax[i].gather();
    UNROLL for (int j = 0; j < P::tile_n / 32; ++j)
      finish_queries<P>(t, tile, lane.row + i, lane.column + 32 * j, lane.sums[i][j], lane.softmax[i]);
  }
}
