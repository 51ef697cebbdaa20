#pragma once

#include "gen/cuda/runtime/decode.cuh"

// ---- Low-bit weights by fused multiply-add ----
// Each lane has a column, and loads its codes straight into registers. Shared memory has the table of levels,
// and each warp's activations, which all its lanes read at once.

template <class P>
struct DecodingLane {
  using A = typename P::A;
  static constexpr int depth = A::tile_k;
  static constexpr int chunk_codes = 128 / P::bits;
  static constexpr int span = common_divisor(P::group, depth);
  static constexpr int levels_bytes = 128;
  static constexpr int warp_bytes = 4 * P::tile_m * depth;
  static_assert(depth == 4 * 32 && levels_bytes + P::threads / 32 * warp_bytes <= P::shared_bytes);

  const Tensors& t;
  const Tile& tile;
  const int lane = thread_index() % 32;
  const int warp_n = thread_index() / 32 % P::warps_n;
  const Index panel = (tile.batch * P::packed_columns + tile.left) / 32 + warp_n;
  float sums[P::tile_m] = {};

  INLINE u32 activation_place(int row, int k) const {
    return levels_bytes + thread_index() / 32 * warp_bytes + 4 * (row * depth + k);
  }

  template <int Rows>
  INLINE void stage_activations(Index front) const {
    sync_warp();
    UNROLL for (int row = 0; row < Rows; ++row) {
      float run[4];
      read_run<A>(run, t, tile.batch, tile.top + row, front + 4 * lane);
      store_shared(activation_place(row, 4 * lane), bit_cast<Chunk<16>>(run));
    }
    sync_warp();
  }

  INLINE float weight_at(const Chunk<16> (&chunks)[depth / chunk_codes], int k,
                         const typename P::Groups& groups) const {
    const u32 word = chunks[k / chunk_codes].words[k * P::bits / 32 % 4];
    const int codes[1] = {code_at<P>(word, k * P::bits % 32)};
    float levels[1] = {};
    if constexpr (P::has_levels) levels[0] = load_shared<float>(4 * (codes[0] & ((1 << P::bits) - 1)));
    float weights[1];
    P::decode(weights, t, 1, codes, levels, groups);
    return weights[0];
  }

  template <int Rows>
  INLINE void multiply(Index front) {
    const auto* codes = reinterpret_cast<const Chunk<16>*>(P::codes(t)) +
                        (panel * P::packed_depth + front) / chunk_codes * 32;
    Chunk<16> chunks[depth / chunk_codes];
    UNROLL for (int i = 0; i < depth / chunk_codes; ++i)
      chunks[i] = load(codes + 32 * i + lane);
    stage_activations<Rows>(front);
    UNROLL for (int first = 0; first < depth; first += span) {
      if (P::depth % depth != 0 && front + first >= P::depth) break;
      float scale[1];
      typename P::Groups groups;
      P::for_each_plane(t, scale, groups, [&](int /*number*/, const auto* plane, auto& values) {
        values[0] = widen(load(plane + (panel * group_count<P> + (front + first) / P::group) * 32 + lane));
      });
      float of_span[Rows] = {};
      UNROLL for (int k = first; k < first + span; k += 4) {
        float weights[4];
        UNROLL for (int i = 0; i < 4; ++i)
          weights[i] = weight_at(chunks, k + i, groups);
        UNROLL for (int row = 0; row < Rows; ++row) {
          const auto run = bit_cast<Items<float, 4>>(load_shared<Chunk<16>>(activation_place(row, k)));
          UNROLL for (int i = 0; i < 4; ++i)
            of_span[row] += run.at[i] * weights[i];
        }
      }
      UNROLL for (int row = 0; row < Rows; ++row)
        sums[row] += of_span[row] * scale[0];
    }
  }
};

template <class P>
INLINE void run_decode_fma(const Tensors& t) {
  const Tile tile = tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;
  if constexpr (P::has_levels) {
    if (thread_index() < 1 << P::bits)
      store_shared<float>(4 * thread_index(), P::level(t, code_at<P>(thread_index(), 0)));
    sync_threads();
  }
  DecodingLane<P> own{t, tile};
  const int warp_k = thread_index() / 32 / P::warps_n;
  const Index end = minimum(tile.front + P::part_depth, P::depth);
  ROLLED for (Index front = tile.front + warp_k * own.depth; front < end; front += P::tile_k) {
    if (has_only_rows<P>(t, tile, 1)) {
      own.template multiply<1>(front);
    } else {
      own.template multiply<P::tile_m>(front);
    }
  }

  sync_threads();
  UNROLL for (int row = 0; row < P::tile_m; ++row)
    store_shared(sum_place<P>(warp_k, row, 32 * own.warp_n + own.lane), own.sums[row]);
  finish_warps<P>(t, tile);
}
