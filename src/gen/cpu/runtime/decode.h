#pragma once

#include "gen/cpu/runtime/registers.h"
#include "gen/runtime/nests.h"

// ---- Contractions with low-bit weights on a CPU ----
// The codes lie in panels of two vectors of columns. Each lane's word has neighbours in depth, so a vector of
// weights is two shifts and a conversion away. A group's scale multiplies its sums, and not its weights.

constexpr int panel_columns = 2 * lanes;

template <class P>
struct Decoder {
  static constexpr int per_word = 32 / P::bits;
  static constexpr int table_size = 16;

  float table[table_size];

  INLINE explicit Decoder(const Tensors& t) : table{} {
    if constexpr (P::has_levels) {
      for (int i = 0; i < 1 << P::bits; ++i)
        table[i] = P::level(t, P::is_signed && i >> (P::bits - 1) ? i - (1 << P::bits) : i);
    }
  }

  INLINE Vector<float> levels_of(Vector<int> codes) const {
    const Vector<int> places = P::bits == 4 ? codes : codes & 3;
#ifndef __clang__
    if constexpr (lanes == table_size) return __builtin_shuffle(vector_at(table), places);
    if constexpr (2 * lanes == table_size) {
      return places << 28 < 0 ? __builtin_shuffle(vector_at(table + lanes), places)
                              : __builtin_shuffle(vector_at(table), places);
    }
#endif
    Vector<float> levels;
    for (int lane = 0; lane < lanes; ++lane) levels[lane] = table[places[lane] & (table_size - 1)];
    return levels;
  }

  INLINE Vector<float> weights(const Tensors& t, const int* words, int place,
                               const typename P::Groups& groups) const {
    int codes[lanes];
    float levels[lanes];
    float values[lanes];
    const Vector<int> all = vector_at(words);
    vector_at(codes) = P::is_signed ? all << (32 - P::bits * (place + 1)) >> (32 - P::bits)
                                    : all >> P::bits * place & ((1 << P::bits) - 1);
    if constexpr (P::has_levels) vector_at(levels) = levels_of(all >> P::bits * place);
    P::decode(values, t, lanes, codes, levels, groups);
    return vector_at(values);
  }
};

/// A register tile, through the whole depth.
template <class P, int Rows, int Panels>
__attribute__((noinline, flatten)) void multiply_decoded(const Tensors t, const Decoder<P>& decoder,
                                                         Index batch, Index top, Index left) {
  constexpr int vectors = 2 * Panels;
  constexpr int per_word = Decoder<P>::per_word;
  constexpr Index groups = ceil_divide(P::depth, P::group);
  constexpr Index panel_words = groups * P::group / per_word * panel_columns;
  constexpr Index words_ahead = 256;
  const Index panel = batch * ceil_divide(P::columns, 2 * panel_columns) * 2 + left / panel_columns;
  const int* words = P::codes(t) + panel * panel_words;
  const float* a = P::a(t) + (batch * P::rows + top) * P::a_stride;

  alignas(64) float totals[Rows * vectors][lanes] = {};
  ROLLED for (Index group = 0; group < groups; ++group) {
    const auto place_of = [&](int j) {
      return ((panel + j / 2) * groups + group) * panel_columns + j % 2 * lanes;
    };
    typename P::Groups values[vectors];
    repeat<vectors>([&](int j) { P::load_groups(values[j], t, place_of(j)); });
    Vector<float> sums[Rows * vectors] = {};
    ROLLED for (int word = 0; word < P::group / per_word; ++word, words += panel_columns, a += per_word) {
      repeat<Panels>([&](int i) { __builtin_prefetch(words + i * panel_words + words_ahead); });
      repeat<per_word>([&](int k) {
        Vector<float> weights[vectors];
        repeat<vectors>([&](int j) {
          weights[j] = decoder.weights(t, words + j / 2 * panel_words + j % 2 * lanes, k, values[j]);
        });
        repeat<Rows>([&](int i) {
          const Vector<float> item = broadcast(a[i * P::a_stride + k]);
          repeat<vectors>(
              [&](int j) { sums[i * vectors + j] = multiply_add(sums[i * vectors + j], weights[j], item); });
        });
      });
    }
    repeat<vectors>([&](int j) {
      float scales[lanes];
      convert_run(scales, P::scales(t) + place_of(j));
      repeat<Rows>(
          [&](int i) { vector_at(totals[i * vectors + j]) += sums[i * vectors + j] * vector_at(scales); });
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
INLINE void multiply_rows(const Tensors& t, const Decoder<P>& decoder, Index batch, Index top, Index rows,
                          Index left, Index right) {
  constexpr Index tiles = ceil_divide(P::rows, P::micro_m);
  constexpr int panels = Rows * 4 + 8 <= (lanes == 16 ? 32 : 16) ? 2 : 1;  // as the registers allow
  if constexpr (P::rows_vary || Rows == P::rows / tiles || Rows == ceil_divide(P::rows, tiles)) {
    for (Index column = left; rows == Rows && column < right; column += panels * panel_columns)
      multiply_decoded<P, Rows, panels>(t, decoder, batch, top, column);
  }
  if constexpr (Rows > 1) multiply_rows<P, Rows - 1>(t, decoder, batch, top, rows, left, right);
}

template <class P>
void run_decode(const Tensors& t) {
  constexpr Index tiles_per_task = 8;
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  const Decoder<P> decoder(t);
  const Index rows = P::row_count(t);
  const Index tiles = ceil_divide(rows, P::micro_m);
  const Index down = ceil_divide(tiles, tiles_per_task);
  share_out<P::threads>(P::batch_count(t) * down * across, [&](int /*thread*/, Index task) {
    const Index left = task % across * P::tile_n;
    const Index first = task / across % down * tiles_per_task;
    for (Index tile = first; tile < minimum(first + tiles_per_task, tiles); ++tile) {
      const Index top = rows * tile / tiles;
      multiply_rows(t, decoder, task / across / down, top, rows * (tile + 1) / tiles - top, left,
                    minimum(left + P::tile_n, P::columns));
    }
  });
}
