#pragma once

#include "gen/cpu/runtime/registers.h"
#include "gen/cpu/runtime/transpose.h"
#include "gen/runtime/nests.h"

// ---- Attention on a CPU ----
// A task is a tile of rows, which goes through the keys block by block. Each lane of a vector has one row. So
// a softmax needs no work across lanes, and the elements of K and V are broadcast from wherever they lie.

/// `micro_n` rows, turned.
template <class P>
struct Strip {
  static constexpr int vectors = P::micro_n / lanes;

  alignas(64) float q[ceil_divide(P::head, lanes) * lanes][P::micro_n];
  float sums[vectors][ceil_divide(P::columns, lanes)][lanes][lanes];
  float most[vectors][lanes], total[vectors][lanes];
  int first[vectors][lanes], end[vectors][lanes];
  Index top;
  int first_of_any, end_of_any;  ///< Keys that some row sees.
  int first_of_all, end_of_all;  ///< Keys that every row sees.
};

template <class P>
struct AttentionScratch {
  Strip<P> strips[P::tile_m / P::micro_n];
  alignas(64) float weights[P::tile_k][Strip<P>::vectors][lanes];
  alignas(64) float k[P::packs ? P::tile_k * P::k_stride : 1];
  alignas(64) float v[P::packs ? P::tile_k * P::v_stride : 1];
};

/// For an `x` of at most 0. What would be subnormal is 0.
INLINE float exp_of_negative(float x) {
  constexpr float rounder = 0x1.8p23F + 127;  // leaves the biased exponent in the low bits
  const float bounded = at_least(-88, x);
  const float shifted = bounded * 1.44269504F + rounder;
  return exp_of_rest(bounded, shifted - rounder) * with_nan_of(x, from_bits(bit_cast<u32>(shifted) << 23));
}

/// The spare lanes of the last strip repeat the last row.
template <class P>
INLINE void start_strip(Strip<P>& strip, const Tensors& t, Index batch, Index top) {
  strip.top = top;
  strip.first_of_any = strip.end_of_all = P::depth;
  strip.first_of_all = strip.end_of_any = 0;
  const auto row_at = [&](Index vector, int lane) {
    return minimum(top + vector * lanes + lane, P::row_count(t) - 1);
  };
  for (int vector = 0; vector < Strip<P>::vectors; ++vector) {
    for (Index k = 0; k < P::head; k += lanes) {
      float block[lanes][lanes];
      for (int lane = 0; lane < lanes; ++lane)
        P::read_q(block[lane], t, batch, row_at(vector, lane), k, count_at<P::head, lanes>(k));
      transpose(&strip.q[k][vector * lanes], P::micro_n, block);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const int first = strip.first[vector][lane] = P::first_key(t, batch, row_at(vector, lane));
      const int end = strip.end[vector][lane] = P::end_key(t, batch, row_at(vector, lane));
      strip.first_of_all = maximum(strip.first_of_all, first);
      strip.end_of_all = minimum(strip.end_of_all, end);
      if (first < end) strip.first_of_any = minimum(strip.first_of_any, first);
      if (first < end) strip.end_of_any = maximum(strip.end_of_any, end);
      strip.most[vector][lane] = -infinity();
      strip.total[vector][lane] = 0;
    }
  }
  __builtin_memset(strip.sums, 0, sizeof strip.sums);
}

/// If one strip is all there is, memory sets the pace, so the next block is fetched during this one.
template <class P>
constexpr bool fetches_ahead = !P::packs && P::tile_m == P::micro_n;

template <class P, int Keys>
__attribute__((noinline, flatten)) void multiply_keys(float* scores, const Strip<P>& strip, const float* k) {
  constexpr int count = Keys * Strip<P>::vectors;
  Vector<float> sums[count];
  repeat<count>([&](int i) { sums[i] = Vector<float>{}; });
  add_products<Keys, Strip<P>::vectors, P::k_stride, 1, fetches_ahead<P>>(sums, k, strip.q[0], P::head,
                                                                          k + P::tile_k * P::k_stride);
  repeat<count>([&](Index i) { vector_at(scores + i * lanes) = sums[i]; });
}

/// Scales the sums of these columns by `kept`, and adds the weighted values of `count` keys.
template <class P, int Columns>
__attribute__((noinline, flatten)) void add_values(Strip<P>& strip, Index column, const float* kept,
                                                   const float* weights, const float* v, Index count) {
  constexpr int vectors = Strip<P>::vectors;
  const auto place = [&](int i) {
    return &strip.sums[i % vectors][0][0][0] + (column + i / vectors) * lanes;
  };
  Vector<float> sums[Columns * vectors];
  repeat<Columns * vectors>(
      [&](Index i) { sums[i] = vector_at(place(i)) * vector_at(kept + i % vectors * lanes); });
  add_products<Columns, vectors, 1, P::v_stride, fetches_ahead<P>>(sums, v + column, weights, count,
                                                                   v + P::tile_k * (P::v_stride + column));
  repeat<Columns * vectors>([&](int i) { vector_at(place(i)) = sums[i]; });
}

/// Turns the products of the keys from `first` up to `end` into scores, and raises `most` to the highest.
template <class P, bool HasEdges>
INLINE void score_keys(float (*scores)[Strip<P>::vectors][lanes], Vector<float> (&most)[Strip<P>::vectors],
                       const Strip<P>& strip, const Tensors& t, Index batch, int first, int end) {
  constexpr bool is_whole = !P::rows_vary && P::rows % P::micro_n == 0;
  const Index top = strip.top;
  ROLLED for (int key = first; key < end; ++key, ++scores) {
    UNROLL for (int j = 0; j < Strip<P>::vectors; ++j) {
      const Index row = top + Index{j} * lanes;
      const int count = is_whole ? lanes : static_cast<int>(minimum<Index>(P::row_count(t) - row, lanes));
      float values[lanes] = {};
      if (count > 0) P::score(values, t, batch, row, key, count, (*scores)[j]);
      Vector<float> score = vector_at(values);
      if constexpr (HasEdges)
        score = ((vector_at(strip.first[j]) <= key) & (vector_at(strip.end[j]) > key))
                    ? score
                    : broadcast(-infinity());
      most[j] = score > most[j] ? score : most[j];
      vector_at((*scores)[j]) = score;
    }
  }
}

/// Turns scores into weights relative to the new `most`. `kept` is what that leaves of all earlier weights.
template <class P>
INLINE void weigh_keys(float (*scores)[Strip<P>::vectors][lanes], float (&kept)[Strip<P>::vectors][lanes],
                       Strip<P>& strip, const Vector<float> (&most)[Strip<P>::vectors], Index count) {
  constexpr int vectors = Strip<P>::vectors;
  float shift[vectors][lanes];
  Vector<float> total[vectors];
  UNROLL for (int j = 0; j < vectors; ++j) {
    vector_at(shift[j]) = most[j] > -infinity() ? most[j] : Vector<float>{};
    VECTOR for (int lane = 0; lane < lanes; ++lane)
      kept[j][lane] = exp_of_negative(strip.most[j][lane] - shift[j][lane]);
    vector_at(strip.most[j]) = most[j];
    total[j] = vector_at(strip.total[j]) * vector_at(kept[j]);
  }
  _Pragma("GCC unroll 2") for (Index key = 0; key < count; ++key) {
    UNROLL for (int j = 0; j < vectors; ++j) {
      VECTOR for (int lane = 0; lane < lanes; ++lane)
        scores[key][j][lane] = exp_of_negative(scores[key][j][lane] - shift[j][lane]);
      total[j] += vector_at(scores[key][j]);
    }
  }
  UNROLL for (int j = 0; j < vectors; ++j)
    vector_at(strip.total[j]) = total[j];
}

/// One strip and the keys from `first` up to `end`, which start at `k` and `v`.
template <class P>
void attend(AttentionScratch<P>& scratch, Strip<P>& strip, const Tensors t, Index batch, int first, int end,
            const float* k, const float* v) {
  constexpr int vectors = Strip<P>::vectors;
  in_pieces<P::micro_m>(end - first, [&](auto keys, Index key) {
    multiply_keys<P, decltype(keys)::value>(scratch.weights[key][0], strip, k + key * P::k_stride);
  });
  Vector<float> most[vectors];
  repeat<vectors>([&](int j) { most[j] = vector_at(strip.most[j]); });
  if (first >= strip.first_of_all && end <= strip.end_of_all) {
    score_keys<P, false>(scratch.weights, most, strip, t, batch, first, end);
  } else {
    score_keys<P, true>(scratch.weights, most, strip, t, batch, first, end);
  }
  float kept[vectors][lanes];
  weigh_keys(scratch.weights, kept, strip, most, end - first);

  constexpr int last_columns = P::columns % P::micro_m;
  for (Index column = 0; column + P::micro_m <= P::columns; column += P::micro_m)
    add_values<P, P::micro_m>(strip, column, kept[0], scratch.weights[0][0], v, end - first);
  if constexpr (last_columns > 0)
    add_values<P, last_columns>(strip, P::columns - last_columns, kept[0], scratch.weights[0][0], v,
                                end - first);
}

template <class P>
INLINE void finish_strip(const Strip<P>& strip, const Tensors& t, Index batch) {
  constexpr Index blocks = ceil_divide(P::columns, lanes);
  for (int j = 0; j < Strip<P>::vectors; ++j) {
    float turned[lanes][blocks][lanes];
    for (Index block = 0; block < blocks; ++block)
      transpose(turned[0][block], blocks * lanes, strip.sums[j][block]);
    const Index top = strip.top + Index{j} * lanes;
    for (int lane = 0; lane < lanes && top + lane < P::row_count(t); ++lane) {
      const float most = strip.most[j][lane];
      const float total = strip.total[j][lane];
      for (Index column = 0; column < P::columns; column += lanes) {
        finish_attention<P>(t, batch, top + lane, column, count_at<P::columns, lanes>(column),
                            turned[lane][column / lanes], most, total);
      }
    }
  }
}

/// Where a block's keys and values lie as floats.
template <class P>
INLINE void find_block(const float*& k, const float*& v, AttentionScratch<P>& scratch, const Tensors& t,
                       Index batch, Index first, Index end) {
  if constexpr (P::packs) {
    for (Index key = first; key < end; ++key) {
      auto* k_row = reinterpret_cast<float(*)[lanes]>(scratch.k + (key - first) * P::k_stride);
      auto* v_row = reinterpret_cast<float(*)[lanes]>(scratch.v + (key - first) * P::v_stride);
      for (Index i = 0; i < P::head; i += lanes)
        P::read_k(*k_row++, t, batch, key, i, count_at<P::head, lanes>(i));
      for (Index i = 0; i < P::columns; i += lanes)
        P::read_v(*v_row++, t, batch, i, key, count_at<P::columns, lanes>(i));
    }
    k = scratch.k;
    v = scratch.v;
  } else {
    k = P::k_address(t, batch, first, 0);
    v = P::v_address(t, batch, 0, first);
  }
}

template <class P>
void attend_tile(AttentionScratch<P>& scratch, const Tensors t, Index batch, Index top) {
  const Index strips = ceil_divide(minimum(P::tile_m, P::row_count(t) - top), P::micro_n);
  int first = P::depth;
  int end = 0;
  for (Index i = 0; i < strips; ++i) {
    start_strip(scratch.strips[i], t, batch, top + i * P::micro_n);
    first = minimum(first, scratch.strips[i].first_of_any);
    end = maximum(end, scratch.strips[i].end_of_any);
  }
  for (int block = first; block < end; block += P::tile_k) {
    const int block_end = minimum<int>(block + P::tile_k, end);
    const float* k = nullptr;
    const float* v = nullptr;
    find_block(k, v, scratch, t, batch, block, block_end);
    for (Index i = 0; i < strips; ++i) {
      Strip<P>& strip = scratch.strips[i];
      const int from = maximum(block, strip.first_of_any);
      const int to = minimum(block_end, strip.end_of_any);
      if (from < to)
        attend(scratch, strip, t, batch, from, to, k + (from - block) * P::k_stride,
               v + (from - block) * P::v_stride);
    }
  }
  for (Index i = 0; i < strips; ++i) finish_strip(scratch.strips[i], t, batch);
}

/// Under a causal mask the last rows take longest, so they go first.
template <class P>
void run_attention(const Tensors& t) {
  const Index down = ceil_divide(P::row_count(t), P::tile_m);
  share_out<P::threads>(P::batch_count(t) * down, [&](int thread, Index task) {
    attend_tile(scratch_of<AttentionScratch<P>, P>(t, thread), t, task / down,
                (down - 1 - task % down) * P::tile_m);
  });
}
