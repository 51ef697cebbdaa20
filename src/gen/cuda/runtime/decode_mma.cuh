#pragma once

#include "gen/cuda/runtime/decoder.cuh"
#include "gen/cuda/runtime/tensor_tiles.cuh"

// ---- Low-bit weights by mma.sync ----
// The product is transposed, so that 8 rows of activations fill an instruction: a panel of 16 columns of
// weights is its left operand. The weights were packed so that each lane's 16 bytes are its own fragments.
// They come through a ring of steps, with their planes and the activations.

template <class P>
struct DecodingWarp {
  using A = typename P::A;
  using Decode = Decoder<P>;
  static constexpr int depth = A::tile_k;
  static constexpr int chunk_depth = 16 * Decode::pairs;
  static constexpr int chunks = depth / chunk_depth;
  static constexpr int span = common_divisor(P::group, line_halves);
  static constexpr int panels = P::tile_n / P::warps_n / 16;
  static constexpr int down = P::tile_m / 8;

  // A stage has the activations, and then for each warp its codes and its planes.
  static constexpr int activations_bytes = 2 * P::tile_m * P::tile_k;
  static constexpr int codes_bytes = panels * chunks * 32 * 16;
  static constexpr int plane_bytes = panels * depth / span * 16 * 4;
  static constexpr int warp_bytes = codes_bytes + P::planes * plane_bytes;
  static constexpr int stage_bytes = activations_bytes + P::threads / 32 * warp_bytes;
  static_assert(P::stages * stage_bytes <= P::shared_bytes);

  const Tensors& t;
  const Tile& tile;
  const int lane = thread_index() % 32;
  const int warp = uniform(thread_index() / 32);
  const int warp_n = warp % P::warps_n;
  const int warp_k = warp / P::warps_n;
  const Index first_panel = (tile.batch * P::packed_columns + tile.left) / 16 + warp_n * panels;
  Decode decoder{t};
  float scales[2] = {};
  float sums[panels][down][4] = {};

  INLINE Index front_of(int step) const {
    return tile.front + static_cast<Index>(step) * P::tile_k + warp_k * depth;
  }
  /// The last step may end before this warp's share of it, or within that.
  INLINE bool has_depth(Index k) const { return P::depth % P::tile_k == 0 || k < P::depth; }

  INLINE u32 activations_at(int step, int k) const {
    return step % P::stages * stage_bytes + 2 * P::tile_m * (warp_k * depth + k);
  }
  INLINE u32 own_start(int step) const {
    return step % P::stages * stage_bytes + activations_bytes + warp * warp_bytes;
  }
  INLINE u32 codes_at(int step, int panel, int chunk) const {
    return own_start(step) + 16 * ((panel * chunks + chunk) * 32 + lane);
  }
  INLINE u32 plane_at(int step, int number) const {
    return own_start(step) + codes_bytes + number * plane_bytes;
  }

  INLINE void fetch(int step) {
    const Index front = front_of(step);
    if (step >= tile.steps || !has_depth(front)) return;
    UNROLL for (int i = 0; i < panels * chunks; ++i) {
      const Index chunk = ((first_panel + i / chunks) * P::packed_depth + front) / chunk_depth + i % chunks;
      cp_async(codes_at(step, i / chunks, i % chunks), P::codes(t) + 4 * (32 * chunk + lane), true);
    }
    P::for_each_plane(t, scales, decoder.groups, [&](int number, const auto* plane, auto& /*values*/) {
      constexpr int size = sizeof(*plane);  // and so the chunks of a panel's span
      UNROLL for (int first = 0; first < panels * depth / span * size; first += 32) {
        const int i = first + lane;
        const Index group = minimum((front + i / size / panels * span) / P::group, group_count<P> - 1);
        const Index place =
            ((first_panel + i / size % panels) * group_count<P> + group) * 16 + i % size * (16 / size);
        if (i < panels * depth / span * size) cp_async(plane_at(step, number) + 16 * i, plane + place, true);
      }
    });
    UNROLL for (int k = 0; k < depth; k += line_halves)
      copy_step<A, 32 * P::warps_n>(t, activations_at(step, k), 32 * warp_n + lane, tile.batch, tile.top,
                                    front + k);
  }

  INLINE void start_span(int step, int panel, int k) {
    P::for_each_plane(t, scales, decoder.groups, [&](int number, const auto* plane, auto& values) {
      read_pair(values, plane, plane_at(step, number), (k / span * panels + panel) * 8 + lane / 4);
    });
    decoder.start_span();
  }

  template <class To, class From>
  static INLINE void read_pair(To (&values)[2], const From* /*plane*/, u32 start, int pair) {
    constexpr int bytes = 2 * sizeof(From);
    const auto items = bit_cast<Items<From, 2>>(load_shared<Chunk<bytes>>(start + bytes * pair));
    UNROLL for (int half = 0; half < 2; ++half)
      values[half] = widen(items.at[half]);
  }

  /// One line of the depth, from `first` on. `b` has a register for each 8 rows and each 8 of that depth.
  template <int Down>
  INLINE void multiply_panel(int step, int panel, int first, const u32 (&b)[Down][2][4]) {
    Chunk<16> codes[chunks];
    UNROLL for (int i = first / chunk_depth; i * chunk_depth < first + line_halves; ++i)
      codes[i] = load_shared<Chunk<16>>(codes_at(step, panel, i));
    UNROLL for (int start = first; start < first + line_halves; start += span) {
      if (P::depth % depth != 0 && !has_depth(front_of(step) + start)) break;
      start_span(step, panel, start);
      float of_span[Down][4] = {};
      UNROLL for (int k = start; k < start + span; k += 16) {
        const u32* words = codes[k / chunk_depth].words + 2 * k / chunk_depth % 2 * 2;
        u32 a[4];
        UNROLL for (int i = 0; i < 2; ++i)
          decoder.decode(a[2 * i], a[2 * i + 1], {words[0], words[1]}, (k / 8 + i) % Decode::pairs);
        UNROLL for (int i = 0; i < Down; ++i)
          mma<typename A::Element>(of_span[i], a, b[i][k / 32 % 2][k / 8 % 4],
                                   b[i][k / 32 % 2][k / 8 % 4 + 1]);
      }
      UNROLL for (int i = 0; i < 4 * Down; ++i)
        sums[panel][i / 4][i % 4] += of_span[i / 4][i % 4] * scales[i % 4 / 2];
    }
  }

  /// For the first 8 `Down` rows.
  template <int Down>
  INLINE void multiply(int step) {
    if (!has_depth(front_of(step))) return;
    UNROLL for (int first = 0; first < depth; first += line_halves) {
      u32 b[Down][2][4];
      UNROLL for (int i = 0; i < 2 * Down; ++i)
        ldmatrix<false>(b[i / 2][i % 2],
                        activations_at(step, first) + swizzled(i / 2 * 8 + lane % 8, i % 2 * 4 + lane / 8));
      UNROLL for (int panel = 0; panel < panels; ++panel)
        multiply_panel(step, panel, first, b);
    }
  }

  INLINE void store_sums() const {
    UNROLL for (int panel = 0; panel < panels; ++panel) {
      UNROLL for (int i = 0; i < 4 * down; ++i) {
        const int column = 16 * (warp_n * panels + panel) + i % 4 / 2 * 8 + lane / 4;
        store_shared(sum_place<P>(warp_k, i / 4 * 8 + lane % 4 * 2 + i % 2, column),
                     sums[panel][i / 4][i % 4]);
      }
    }
  }
};

template <class P>
INLINE void run_decode_mma(const Tensors& t) {
  const Tile tile = tile_at<P>(block_index());
  if (is_surplus<P>(t, tile)) return;
  DecodingWarp<P> warp{t, tile};
  // Every step commits a group, even past the end, so that the count to wait for is always the same.
  ROLLED for (int step = 0; step < P::stages - 1; ++step) {
    warp.fetch(step);
    cp_async_commit();
  }
  warp.decoder.start();
  ROLLED for (int step = 0; step < tile.steps; ++step) {
    cp_async_wait<P::stages - 2>();
    P::warps_n == 1 ? sync_warp() : sync_threads();  // only warps side by side share activations
    warp.fetch(step + P::stages - 1);
    cp_async_commit();
    if (has_only_rows<P>(t, tile, 8)) {
      warp.template multiply<1>(step);
    } else {
      warp.template multiply<P::tile_m / 8>(step);
    }
  }
  sync_threads();
  warp.store_sums();
  finish_warps<P>(t, tile);
}
