#pragma once

#include "gen/cpu/runtime/decoder.h"

// ---- Contractions with low-bit weights on a CPU ----
// Few rows meet the weights as those are decoded. For many it pays to decode a stretch into the L1 cache
// first.

constexpr int vector_registers = lanes == 16 ? 32 : 16;

/// Some rows and columns of one batch.
struct Patch {
  Index batch, top, rows, left, right;
};

template <class P>
INLINE const float* rows_of(const Tensors& t, const Patch& patch) {
  return P::a(t) + (patch.batch * P::rows + patch.top) * P::a_stride;
}

template <class P, int Vectors>
INLINE void finish_patch(const Tensors& t, const Patch& patch, const float (*totals)[lanes]) {
  ROLLED for (Index i = 0; i < patch.rows * Vectors; ++i) {
    const Index column = patch.left + i % Vectors * lanes;
    if (column < patch.right)
      finish<P>(t, patch.batch, patch.top + i / Vectors, column, count_at<P::columns, lanes>(column),
                totals[i]);
  }
}

/// A register tile, through the whole depth. A group's scale multiplies its sums.
template <class P, int Rows, int Vectors>
__attribute__((noinline, flatten)) void multiply_decoding(const Tensors t, const Levels<P>& levels,
                                                          const Patch& patch) {
  using Weights = Decoder<P, Vectors>;
  constexpr int count = Rows * Vectors;
  constexpr int chains = count <= 4 ? 2 : 1;  // few sums would wait for each other
  constexpr bool holds_halves = count + 2 * Vectors + 2 <= vector_registers;
  const Index first = Weights::group_at(patch.batch, patch.left, 0);
  const float* a = rows_of<P>(t, patch);
  Weights decoder;
  alignas(64) float totals[count][lanes] = {};
  ROLLED for (Index group = first; group < first + Weights::groups; ++group) {
    const int* words = decoder.start_group(t, group);
    Vector<float> sums[chains * count];
    repeat<chains * count>([&](int i) { sums[i] = Vector<float>{}; });
    ROLLED for (int word = 0; word < Weights::words_per_group; ++word, words += panel_columns) {
      repeat<2>([&](int half) {
        decoder.start_half(levels, words, half);
        Vector<int> halves[Vectors];
        if constexpr (holds_halves)
          repeat<Vectors>([&](int j) { halves[j] = Weights::half_of(words, j, half); });
        repeat<Weights::per_half>([&](int k) {
          Vector<float> weights[Vectors];
          repeat<count>([&](int i) {
            const int j = i % Vectors;
            if (i == j)
              weights[j] = decoder.weights(t, levels, j,
                                           holds_halves ? halves[j] : Weights::half_of(words, j, half), k);
            Vector<float>& sum = sums[k % chains * count + i];
            sum = multiply_add(sum, weights[j], broadcast(a[i / Vectors * P::a_stride + k]));
          });
        });
        a += Weights::per_half;
      });
    }
    repeat<(chains - 1) * count>([&](int i) { sums[i] += sums[count + i]; });
    repeat<count>([&](int i) {
      vector_at(totals[i]) = reloaded(totals[i]) + sums[i] * Weights::scales(t, group, i % Vectors);
    });
  }
  finish_patch<P, Vectors>(t, patch, totals);
}

/// Takes `micro_m` rows at a time, and then the rest.
template <class P, int Rows = P::micro_m>
INLINE void multiply_few_rows(const Tensors& t, const Levels<P>& levels, Patch patch) {
  constexpr int vectors = 4 * (Rows + 2) + 2 <= vector_registers ? 4 : 2;
  if constexpr (P::rows_vary || (Rows == P::micro_m ? P::rows >= Rows : P::rows % P::micro_m == Rows)) {
    for (; patch.rows >= Rows; patch.top += Rows, patch.rows -= Rows) {
      for (Index left = patch.left; left < patch.right; left += Index{vectors} * lanes)
        multiply_decoding<P, Rows, vectors>(t, levels, {patch.batch, patch.top, Rows, left, patch.right});
    }
  }
  if constexpr (Rows > 1) multiply_few_rows<P, Rows - 1>(t, levels, patch);
}

/// A panel's weights with their scales, for `count` groups.
template <class P>
__attribute__((noinline, flatten)) void decode_groups(float* weights, const Tensors t,
                                                      const Levels<P>& levels, Index first, Index count) {
  using Weights = Decoder<P, 2>;
  Weights decoder;
  ROLLED for (Index group = first; group < first + count; ++group) {
    const int* words = decoder.start_group(t, group);
    const Vector<float> scales[] = {Weights::scales(t, group, 0), Weights::scales(t, group, 1)};
    ROLLED for (int word = 0; word < Weights::words_per_group; ++word, words += panel_columns) {
      repeat<2>([&](int half) {
        decoder.start_half(levels, words, half);
        repeat<2>([&](int j) {
          const Vector<int> codes = Weights::half_of(words, j, half);
          repeat<Weights::per_half>([&](int k) {
            vector_at(weights + Index{2 * k + j} * lanes) =
                decoder.weights(t, levels, j, codes, k) * scales[j];
          });
        });
        weights += Weights::per_half * panel_columns;
      });
    }
  }
}

/// Adds the products of `Rows` rows and a decoded panel to totals whose rows are `Stride` apart.
template <class P, int Rows, Index Stride>
__attribute__((noinline, flatten)) void add_rows(float* totals, const float* a, const float* weights,
                                                 Index depth) {
  const auto place = [&](Index i) { return totals + i / 2 * Stride + i % 2 * lanes; };
  Vector<float> sums[2 * Rows];
  repeat<2 * Rows>([&](int i) { sums[i] = vector_at(place(i)); });
  add_products<Rows, 2, P::a_stride, 1>(sums, a, weights, depth);
  repeat<2 * Rows>([&](int i) { vector_at(place(i)) = sums[i]; });
}

constexpr Index patch_rows = 96;

template <class P>
void multiply_many_rows(const Tensors& t, const Levels<P>& levels, const Patch& patch) {
  using Weights = Decoder<P, 2>;
  constexpr int vectors = 8;
  constexpr Index stride = Index{vectors} * lanes;
  constexpr Index groups_at_once = ceil_divide(4096 / panel_columns, P::group);
  alignas(64) float weights[groups_at_once * P::group * panel_columns];
  alignas(64) float totals[patch_rows * vectors][lanes];
  for (Patch part = patch; part.left < patch.right; part.left += stride) {
    __builtin_memset(totals, 0, patch.rows * stride * sizeof(float));
    for (Index group = 0; group < Weights::groups; group += groups_at_once) {
      const Index count = minimum(groups_at_once, Weights::groups - group);
      const float* a = rows_of<P>(t, patch) + group * P::group;
      for (Index column = 0; column < minimum(stride, patch.right - part.left); column += panel_columns) {
        decode_groups(weights, t, levels, Weights::group_at(patch.batch, part.left + column, group), count);
        in_pieces<6>(patch.rows, [&](auto rows, Index row) {
          add_rows<P, decltype(rows)::value, stride>(&totals[0][0] + row * stride + column,
                                                     a + row * P::a_stride, weights, count * P::group);
        });
      }
    }
    finish_patch<P, vectors>(t, part, totals);
  }
}

template <class P>
void run_decode(const Tensors& t) {
  constexpr Index few = P::is_offset_code ? 16 : 8;
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  const Levels<P> levels(t);
  const Index rows = P::row_count(t);
  const Index down = ceil_divide(rows, patch_rows);
  share_out<P::threads>(P::batch_count(t) * down * across, [&](int /*thread*/, Index task) {
    const Index left = task % across * P::tile_n;
    const Index top = task / across % down * patch_rows;
    const Patch patch{task / across / down, top, minimum(patch_rows, rows - top), left,
                      minimum(left + P::tile_n, P::columns)};
    if constexpr (P::rows_vary || P::rows <= few) {
      if (rows <= few) multiply_few_rows(t, levels, patch);
    }
    if constexpr (P::rows_vary || P::rows > few) {
      if (rows > few) multiply_many_rows(t, levels, patch);
    }
  });
}
