#pragma once

#include "gen/cpu/runtime/levels.h"
#include "gen/runtime/nests.h"

// ---- Contractions with low-bit weights on a CPU ----
// The codes are unsigned, and lie in panels of two vectors of columns. Each lane's word has neighbours in
// depth. A group's scale multiplies its sums, and not its weights.

constexpr int panel_columns = 2 * lanes;
constexpr int vector_registers = lanes == 16 ? 32 : 16;

/// Reads it anew each time. Held in registers, constants would push the sums out.
template <class T>
INLINE Vector<T> reloaded(const T* source) {
  return *reinterpret_cast<const volatile Vector<T>*>(source);
}

/// Gives the weights of `Vectors` vectors of columns within one group.
///
/// Where a weight is its code plus a whole number, that takes only a mask and a subtraction. The mask leaves
/// the code in the fraction of a float, under the exponent at which its lowest bit counts 1. With the code at
/// bit 4, that float is 2^19 + code. A fraction has room for half a word.
template <class P, int Vectors>
struct Decoder {
  static constexpr int per_half = 16 / P::bits;
  static constexpr int code_mask = (1 << P::bits) - 1;

  alignas(64) int masks[per_half][lanes];
  float surplus[Vectors][per_half][lanes];  ///< Of such a float over its weight.
  float looked_up[Vectors][4][lanes];       ///< The levels of half a word, if they come by bytes.
  typename P::Groups groups[Vectors];

  static INLINE constexpr int exponent_at(int place) { return (127 + 23 - P::bits * place) << 23; }

  INLINE Decoder() {
    repeat<per_half>(
        [&](int i) { vector_at(masks[i]) = broadcast(exponent_at(i) | code_mask << P::bits * i); });
  }

  INLINE Vector<float> decoded(const Tensors& t, int j, Vector<int> codes, Vector<float> levels) const {
    int code_run[lanes];
    float level_run[lanes];
    float weights[lanes];
    vector_at(code_run) = codes;
    vector_at(level_run) = levels;
    P::decode(weights, t, lanes, code_run, level_run, groups[j]);
    return vector_at(weights);
  }

  INLINE void start_group(const Tensors& t, int j, Index place) {
    P::load_groups(groups[j], t, place);
    if constexpr (P::is_offset_code) {
      const Vector<float> of_zero = decoded(t, j, Vector<int>{}, Vector<float>{});
      repeat<per_half>([&](int i) { vector_at(surplus[j][i]) = from_bits(exponent_at(i)) - of_zero; });
    }
  }

  static INLINE Vector<int> half_of(Vector<int> words, int half) {
    return words >> 16 * half | (P::is_offset_code ? 0x7F800000 : 0);
  }

  INLINE Vector<float> weights(const Tensors& t, const Levels<P>& levels, int j, Vector<int> half, int place,
                               Vector<int> mask) const {
    if constexpr (P::is_offset_code)
      return reinterpret_cast<Vector<float>>(half & mask) - vector_at(surplus[j][place]);
    if constexpr (P::looks_up_bytes) return decoded(t, j, Vector<int>{}, vector_at(looked_up[j][place]));
    const Vector<int> shifted = half >> P::bits * place;
    return decoded(t, j, shifted & code_mask, P::has_levels ? levels.at(shifted) : Vector<float>{});
  }
};

/// A register tile, through the whole depth.
template <class P, int Rows, int Panels>
__attribute__((noinline, flatten)) void multiply_decoded(const Tensors t, const Levels<P>& levels,
                                                         Index batch, Index top, Index left) {
  constexpr int vectors = 2 * Panels;
  constexpr int per_half = Decoder<P, vectors>::per_half;
  constexpr int count = Rows * vectors;
  constexpr int chains = count <= 4 ? 2 : 1;  // few sums would wait for each other
  constexpr bool holds_halves = count + 2 * vectors + 2 <= vector_registers;
  constexpr Index groups = ceil_divide(P::depth, P::group);
  constexpr Index panel_words = groups * P::group / (2 * per_half) * panel_columns;
  constexpr Index words_ahead = 256;
  const Index panel = batch * ceil_divide(P::columns, 2 * panel_columns) * 2 + left / panel_columns;
  const int* words = P::codes(t) + panel * panel_words;
  const float* a = P::a(t) + (batch * P::rows + top) * P::a_stride;

  Decoder<P, vectors> decoder;
  alignas(64) float totals[Rows * vectors][lanes] = {};
  ROLLED for (Index group = 0; group < groups; ++group) {
    const auto place_of = [&](int j) {
      return ((panel + j / 2) * groups + group) * panel_columns + j % 2 * lanes;
    };
    repeat<vectors>([&](int j) { decoder.start_group(t, j, place_of(j)); });
    Vector<float> sums[chains * count];
    repeat<chains * count>([&](int i) { sums[i] = Vector<float>{}; });
    ROLLED for (int word = 0; word < P::group / (2 * per_half); ++word, words += panel_columns) {
      repeat<Panels>([&](int i) { __builtin_prefetch(words + i * panel_words + words_ahead); });
      repeat<2>([&](int half) {
        const auto words_of = [&](int j) { return reloaded(words + j / 2 * panel_words + j % 2 * lanes); };
        if constexpr (P::looks_up_bytes)
          repeat<vectors>([&](int j) { levels.of_bytes(decoder.looked_up[j], words_of(j) >> 4 * half); });
        asm volatile("" : "+m"(decoder));  // or it would take registers from the sums
        const auto load_half = [&](int j) {
          return P::looks_up_bytes ? Vector<int>{} : decoder.half_of(words_of(j), half);
        };
        Vector<int> halves[vectors];
        if constexpr (holds_halves) repeat<vectors>([&](int j) { halves[j] = load_half(j); });
        repeat<per_half>([&](int k) {
          const Vector<int> mask = P::is_offset_code ? vector_at(decoder.masks[k]) : Vector<int>{};
          Vector<float>* const own = sums + k % chains * count;
          Vector<float> weights[vectors];
          repeat<Rows>([&](int i) {
            const Vector<float> item = broadcast(a[i * P::a_stride + k]);
            repeat<vectors>([&](int j) {
              if (i == 0)
                weights[j] = decoder.weights(t, levels, j, holds_halves ? halves[j] : load_half(j), k, mask);
              own[i * vectors + j] = multiply_add(own[i * vectors + j], weights[j], item);
            });
          });
        });
        a += per_half;
      });
    }
    repeat<(chains - 1) * count>([&](int i) { sums[i] += sums[count + i]; });
    repeat<vectors>([&](int j) {
      float scales[lanes];
      convert_run(scales, P::scales(t) + place_of(j));
      repeat<Rows>([&](int i) {
        vector_at(totals[i * vectors + j]) =
            reloaded(totals[i * vectors + j]) + sums[i * vectors + j] * vector_at(scales);
      });
    });
  }
  ROLLED for (int i = 0; i < Rows * vectors; ++i) {
    const Index column = left + i % vectors * lanes;
    if (column < P::columns)
      finish<P>(t, batch, top + i / vectors, column, count_at<P::columns, lanes>(column), totals[i]);
  }
}

/// Rows are cut evenly into register tiles, so a fixed number of them needs only two heights.
template <class P, int Rows = P::micro_m>
INLINE void multiply_rows(const Tensors& t, const Levels<P>& levels, Index batch, Index top, Index rows,
                          Index left, Index right) {
  constexpr Index tiles = ceil_divide(P::rows, P::micro_m);
  constexpr int panels = 4 * (Rows + 2) + 2 <= vector_registers ? 2 : 1;
  if constexpr (P::rows_vary || Rows == P::rows / tiles || Rows == ceil_divide(P::rows, tiles)) {
    for (Index column = left; rows == Rows && column < right; column += panels * panel_columns)
      multiply_decoded<P, Rows, panels>(t, levels, batch, top, column);
  }
  if constexpr (Rows > 1) multiply_rows<P, Rows - 1>(t, levels, batch, top, rows, left, right);
}

template <class P>
void run_decode(const Tensors& t) {
  constexpr Index tiles_per_task = 8;
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  const Levels<P> levels(t);
  const Index rows = P::row_count(t);
  const Index tiles = ceil_divide(rows, P::micro_m);
  const Index down = ceil_divide(tiles, tiles_per_task);
  share_out<P::threads>(P::batch_count(t) * down * across, [&](int /*thread*/, Index task) {
    const Index left = task % across * P::tile_n;
    const Index first = task / across % down * tiles_per_task;
    for (Index tile = first; tile < minimum(first + tiles_per_task, tiles); ++tile) {
      const Index top = rows * tile / tiles;
      multiply_rows(t, levels, task / across / down, top, rows * (tile + 1) / tiles - top, left,
                    minimum(left + P::tile_n, P::columns));
    }
  });
}
