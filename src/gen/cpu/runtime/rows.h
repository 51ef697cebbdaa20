#pragma once

#include "gen/cpu/runtime/registers.h"
#include "gen/runtime/nests.h"

// ---- Passes along rows on a CPU ----
// Only the first pass waits for memory, so the second one fetches the next row for it.

/// Combines halves, so that most of the work is on whole vectors.
template <class Pass, class Sum, int Width>
INLINE Sum combine_lanes(const Sum (&sums)[Width]) {
  if constexpr (Width == 1) {
    return sums[0];
  } else {
    Sum half[Width / 2];
    VECTOR for (int lane = 0; lane < Width / 2; ++lane)
      half[lane] = Pass::combine(sums[lane], sums[lane + Width / 2]);
    return combine_lanes<Pass>(half);
  }
}

template <class P>
struct Row {
  using Kept = typename P::Kept[P::keeps ? ceil_divide(P::longest, P::width) : 1];

  const Tensors t;
  const Index row;
  Kept& kept;
  typename P::Scalars scalars;

  /// Calls `work(k, count, kept, done)`. A last run that would be short starts earlier if it can, since a
  /// whole one is far quicker. Its first lanes are then `done` already.
  template <class Pass, class Work>
  INLINE void for_each_run(const Work& work) {
    constexpr Index whole = Pass::length / P::width * P::width;
    const Index next = minimum(row + 1, P::row_count(t) - 1);
    ROLLED for (Index k = 0; k < whole; k += P::width) {
      if constexpr (Pass::number == P::fetching_pass) P::prefetch(t, next, k);
      work(k, P::width, kept[P::keeps ? k / P::width : 0], 0);
    }
    constexpr int rest = Pass::length - whole;
    constexpr int done = P::can_repeat && whole > 0 ? P::width - rest : 0;
    if constexpr (rest > 0) work(whole - done, done + rest, kept[P::keeps ? whole / P::width : 0], done);
  }

  /// Between runs the sums are vectors, since an array would stay in memory.
  template <class Pass, class Sum = typename Pass::Sum>
  INLINE Sum reduce() {
    constexpr int vectors = P::width / lanes;
    Vector<Sum> held[vectors];
    repeat<vectors>([&](int i) { held[i] = broadcast(Pass::identity()); });
    for_each_run<Pass>([&](Index k, int count, auto& run, int done) __attribute__((always_inline)) {
      Sum sums[P::width];
      repeat<vectors>([&](int i) { vector_at(sums + i * lanes) = held[i]; });
      Pass::step(sums, t, row, k, count, scalars, run);
      repeat<vectors>([&](int i) {
        Vector<Sum> more = vector_at(sums + i * lanes);
        if (done > 0) more = lane_numbers() >= done - i * lanes ? more : held[i];
        held[i] = more;
      });
    });
    Sum sums[P::width];
    repeat<vectors>([&](int i) { vector_at(sums + i * lanes) = held[i]; });
    return combine_lanes<Pass>(sums);
  }

  template <class Pass>
  INLINE void walk() {
    if constexpr (Pass::reduces) {
      Pass::finish(scalars, t, row, reduce<Pass>());
    } else if constexpr (Pass::length == 0) {
      Pass::finish(scalars, t, row);
    } else {
      for_each_run<Pass>([&](Index k, int count, auto& run, int /*done*/)
                             __attribute__((always_inline)) { Pass::step(t, row, k, count, scalars, run); });
    }
    if constexpr (Pass::reduces || Pass::length == 0) Pass::write(t, row, scalars);
  }
};

template <class P>
void run_rows(const Tensors& t) {
  for_each_stretch<P::threads>(P::row_count(t), [t](int thread, Index first, Index end) {
    for (Index number = first; number < end; ++number) {
      Row<P> row{t, number, scratch_of<typename Row<P>::Kept, P>(t, thread), {}};
      P::passes(row);
    }
  });
}
