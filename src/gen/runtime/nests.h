#pragma once

// ---- What the loops of every target share ----
// A loop takes a struct P that describes one nest: its extents, and functions that work on runs of
// neighbours.

struct Tensors;

INLINE constexpr Index ceil_divide(Index a, Index b) { return (a + b - 1) / b; }

/// How many of the `Width` elements from `start` on lie below `End`.
template <Index End, int Width>
INLINE int count_at(Index start) {
  return End % Width == 0 ? Width : static_cast<int>(minimum<Index>(End - start, Width));
}

template <class T, int Width>
INLINE void clear(T (&values)[Width]) {
  UNROLL for (int lane = 0; lane < Width; ++lane)
    values[lane] = T{};
}

/// An index that is out of range is reported in `fault`, and becomes 0.
INLINE Index checked(long long index, Index extent, int guard, long long* fault) {
  if (index >= 0 && index < extent) return static_cast<Index>(index);
  store(fault, (guard + 1LL) << 32 | static_cast<u32>(index));
  return 0;
}

/// Computes and writes a run of results, from the run of sums if the nest has a reduction.
template <class P, class... Sums>
INLINE void finish(const Tensors& t, Index batch, Index row, Index column, int count, const Sums&... sums) {
  typename P::Result values[P::width / P::products];
  P::evaluate(values, t, batch, row, column / P::products, count / P::products, sums...);
  P::write(values, t, batch, row, column / P::products, count / P::products);
}

/// The same, if the run is one of this section of the columns.
template <class Section, class Sums>
INLINE void finish_section(const Tensors& t, Index row, Index column, const Sums& sums) {
  const Index own = column - Section::first;
  if (own >= 0 && own < Section::columns)
    finish<Section>(t, 0, row, own, count_at<Section::columns, Section::width>(own), sums);
}

/// The same for an attention, given the row's highest score and the total of its weights.
template <class P>
INLINE void finish_attention(const Tensors& t, Index batch, Index row, Index column, int count,
                             const float (&sums)[P::width], float most, float total) {
  if (column == 0) P::write_statistics(t, batch, row, most, total);
  finish<P>(t, batch, row, column, count, sums, most, total);
}

template <class P, class Sum, int Width>
INLINE void combine_run(Sum (&sums)[Width], const Sum (&terms)[Width], int count) {
  VECTOR for (int lane = 0; lane < Width; ++lane)
    sums[lane] = P::combine(sums[lane], lane < count ? terms[lane] : P::identity());
}

/// Combines a run of terms into `sums`.
template <class P>
INLINE void accumulate(typename P::Sum (&sums)[P::term_width], const Tensors& t, Index row, Index column,
                       Index k, int count) {
  typename P::Sum terms[P::term_width];
  P::terms(terms, t, row, column, k, count);
  combine_run<P>(sums, terms, count);
}

/// A part of the reduction, for a run of neighbouring results.
template <class P>
INLINE void reduce_run(const Tensors& t, Index part, Index row, Index column, int count) {
  typename P::Sum sums[P::width];
  VECTOR for (int lane = 0; lane < P::width; ++lane)
    sums[lane] = P::identity();
  const Index end = P::parts == 1 ? P::depth : minimum(P::depth, (part + 1) * P::part_depth);
  for (Index k = P::parts == 1 ? 0 : part * P::part_depth; k < end; ++k)
    accumulate<P>(sums, t, row, column, k, count);
  finish<P>(t, part, row, column, count, sums);
}

/// Runs of terms from `first` on, `step` apart, up to the end of a part. It is walked in `Streams` places at
/// once.
template <class P, int Streams = 1>
INLINE typename P::Sum reduce_terms(const Tensors& t, Index part, Index row, Index column, Index first,
                                    Index step) {
  constexpr int width = P::term_width;
  typename P::Sum sums[width];
  VECTOR for (int lane = 0; lane < width; ++lane)
    sums[lane] = P::identity();
  const Index end = minimum(P::depth, (part + 1) * P::part_depth);
  Index k = part * P::part_depth + first;
  if constexpr (Streams > 1) {
    const Index share = (end - k) / (Streams * step) * step;
    for (const Index last = k + share; k < last; k += step) {
      UNROLL for (int i = 0; i < Streams; ++i)
        accumulate<P>(sums, t, row, column, k + i * share, width);
    }
    k += (Streams - 1) * share;
  }
  for (; k + width <= end; k += step) accumulate<P>(sums, t, row, column, k, width);
  if (P::depth % width != 0 && k < end) accumulate<P>(sums, t, row, column, k, P::depth % width);
  UNROLL for (int lane = 1; lane < width; ++lane)
    sums[0] = P::combine(sums[0], sums[lane]);
  return sums[0];
}
