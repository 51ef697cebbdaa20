#pragma once

#include "gen/cpu/runtime/packing.h"
#include "gen/cpu/runtime/words.h"

// ---- Contractions on a CPU ----
// A task is a tile of the result. It goes through the depth in steps that fit the L2 cache, and within a step
// through register tiles. B is always packed. A is reached through a pointer for each row and each `piece` of
// depth, so that it can stay where it is: a convolution has a piece for each tap, and padding points to
// zeros.

/// One thread's memory.
template <class P>
struct Scratch {
  using Sum = typename P::Sum;
  static constexpr Index pieces = ceil_divide(P::tile_k, P::piece);

  alignas(64) Sum sums[P::tile_k < P::depth ? P::tile_m * P::tile_n : 1];
  alignas(64) Sum a[P::packs_a ? (P::tile_m + lanes) * P::a_stride : P::piece];
  alignas(64) Sum b[P::is_b_prepared ? 1 : P::tile_n / P::micro_n * panel_size<P>];
  Sum excess[P::tile_m];  ///< Of each row in this step, if B is packed with an offset.
  const Sum* rows[P::tile_m / P::micro_m][pieces][P::micro_m];
};

/// One step of one task.
struct Step {
  Index batch, top, left, front;
  Index rows, columns, depth;
};

template <class P>
INLINE void point_at_rows(Scratch<P>& scratch, const Tensors& t, const Step& step) {
  for (Index row = 0; row < step.rows; ++row) {
    auto& pointers = scratch.rows[row / P::micro_m];
    if constexpr (P::packs_a) {
      pointers[0][row % P::micro_m] = scratch.a + row * P::a_stride;
    } else {
      _Pragma("GCC unroll 9") for (Index piece = 0; piece < Scratch<P>::pieces; ++piece) {
        const Index k = (P::tile_k < P::depth ? step.front : 0) + piece * P::piece;
        const bool is_inside = k < P::depth && P::A::inside(t, step.batch, step.top + row, k);
        pointers[piece][row % P::micro_m] =
            is_inside ? P::A::address(t, step.batch, step.top + row, k) : scratch.a;
      }
    }
  }
}

/// Sums that stay in registers.
template <class P, int Rows, int Vectors>
struct RegisterTile {
  using Sum = typename P::Sum;

  Vector<Sum> sums[Rows * Vectors];
  const Sum* b;
  const char* ahead;  ///< The part of B to fetch next.

  INLINE void add_product(const Sum* const (&a)[Rows], Index k) {
    Vector<Sum> across[Vectors];
    repeat<Vectors>(
        [&](int j) { across[j] = *reinterpret_cast<const Vector<Sum>*>(b + in_panel<P>(j * lanes, 0)); });
    repeat<Rows>([&](int i) {
      const Vector<Sum> down = broadcast(a[i][k]);
      repeat<Vectors>([&](int j) {
        sums[i * Vectors + j] = multiply_add_words<P::depth_per_word>(sums[i * Vectors + j], across[j], down);
      });
    });
    b += P::strip;
  }

  template <int Count>
  INLINE void add_products(const Sum* const (&a)[Rows], Index k) {
    constexpr int bytes = P::ahead_bytes * Count / 4;
    repeat<(bytes + 63) / 64>([&](Index line) { __builtin_prefetch(ahead + 64 * line, 0, 2); });
    ahead += bytes;
    repeat<Count>([&](int i) { add_product(a, k + i); });
  }

  /// With `fetches_a`, the same piece of the next rows is on its way meanwhile.
  INLINE void add_piece(const Sum* const* pointers, Index length, bool fetches_a) {
    const Sum* a[Rows];
    repeat<Rows>([&](int i) {
      const Sum* pointer = pointers[i];
      asm("" : "+r"(pointer));  // or the pointers would go through a vector register
      a[i] = pointer;
    });
    Index k = 0;
    ROLLED for (; k + 8 <= length; k += 8) {
      if (P::next_rows != 0 && fetches_a && k % 16 == 0)
        repeat<Rows>([&](int i) { __builtin_prefetch(a[i] + k + P::next_rows, 0, 2); });
      add_products<8>(a, k);
    }
    if (length - k == P::piece % 8) return add_products<P::piece % 8>(a, k);
    ROLLED for (; k < length; ++k)
      add_product(a, k);
  }
};

/// One register tile for one step.
template <class P, int Rows, int Columns>
__attribute__((noinline, flatten)) void multiply(Scratch<P>& scratch, const Tensors& t, const Step& step,
                                                 Index row, Index column, const typename P::Sum* b,
                                                 const char* ahead) {
  using Sum = typename P::Sum;
  constexpr int vectors = (Columns + lanes - 1) / lanes;
  constexpr bool has_steps = P::tile_k < P::depth;
  const Index depth = has_steps ? step.depth : P::depth;
  const bool is_last = !has_steps || step.front + depth == P::depth;
  const Index place =
      P::walks_along_rows ? row * P::tile_n + column * P::micro_m : column * P::tile_m + row * P::micro_n;
  auto* const kept = reinterpret_cast<Vector<Sum>*>(scratch.sums + (has_steps ? place : 0));
  for (int i = 0; i < Rows && is_last; ++i)
    repeat<(Columns + 15) / 16>(
        [&](Index j) { P::prefetch(t, step.batch, step.top + row + i, step.left + column + 16 * j); });

  RegisterTile<P, Rows, vectors> tile;
  tile.b = b;
  tile.ahead = ahead;
  if (has_steps && step.front > 0) {
    repeat<Rows * vectors>([&](int i) { tile.sums[i] = kept[i]; });
  } else {
    repeat<Rows * vectors>([&](int i) { tile.sums[i] = Vector<Sum>{}; });
  }
  if constexpr (P::depth_per_word == 4)
    repeat<Rows * vectors>([&](int i) { tile.sums[i] -= scratch.excess[row + i / vectors]; });
  const auto* pointers = scratch.rows[row / P::micro_m];
  ROLLED for (Index start = 0; start < depth; start += P::piece, ++pointers) {
    if (P::has_piece(t, step.batch, step.front + start)) {
      tile.add_piece(*pointers, P::depth % P::piece == 0 ? P::piece : minimum(P::piece, depth - start),
                     column == 0);
    } else {
      tile.b += P::piece * P::strip;
    }
  }
  if (!is_last) return repeat<Rows * vectors>([&](int i) { kept[i] = tile.sums[i]; });

  alignas(64) Sum totals[Rows * vectors][lanes];
  repeat<Rows * vectors>([&](int i) { *reinterpret_cast<Vector<Sum>*>(totals[i]) = tile.sums[i]; });
  const Tensors tensors = t;
  const Step at = step;
  for (int i = 0; i < Rows; ++i) {
    repeat<vectors>([&](int j) {
      finish<P>(tensors, at.batch, at.top + row + i, at.left + column + Index{j} * lanes,
                minimum(Columns - j * lanes, lanes), totals[i * vectors + j]);
    });
  }
}

/// The edges of the result get register tiles of their own.
template <class P, int Rows = minimum<Index>(P::micro_m, P::rows), class... Arguments>
INLINE void multiply_any(Index rows_left, Index columns_left, Arguments&&... arguments) {
  constexpr int fewer_rows = P::rows_vary ? Rows - 1 : P::rows % Rows;
  constexpr int full_columns = minimum<Index>(P::micro_n, P::columns);
  if constexpr (fewer_rows > 0 && (P::rows_vary || Rows == P::micro_m)) {
    if (rows_left < Rows) return multiply_any<P, fewer_rows>(rows_left, columns_left, arguments...);
  }
  if (columns_left >= full_columns) return multiply<P, Rows, full_columns>(arguments...);
  multiply<P, Rows, (P::columns - 1) % P::micro_n + 1>(arguments...);
}

/// Where a step's panels lie in a prepared B: in the order in which a task needs them.
template <class P>
constexpr Index prepared_offset(const Step& step) {
  constexpr Index steps = ceil_divide(P::depth, P::tile_k);
  const Index panels_before = step.batch * ceil_divide(P::columns, P::micro_n) + step.left / P::micro_n;
  return (panels_before * steps + step.front / P::tile_k * ceil_divide(step.columns, P::micro_n)) *
         panel_size<P>;
}

/// Calls `work(step)` for each step of the tile with this number. Neighbouring tiles share their columns.
template <class P, class Work>
INLINE void for_each_step(Index tile, Index rows, const Work& work) {
  const Index down = ceil_divide(rows, P::tile_m);
  constexpr Index across = ceil_divide(P::columns, P::tile_n);
  Step step{tile / down / across, tile % down * P::tile_m, tile / down % across * P::tile_n};
  step.rows = minimum<Index>(P::tile_m, rows - step.top);
  step.columns = minimum<Index>(P::tile_n, P::columns - step.left);
  for (; step.front < P::depth; step.front += P::tile_k) {
    step.depth = minimum<Index>(P::tile_k, P::depth - step.front);
    work(step);
  }
}

template <class P>
void multiply_step(Scratch<P>& scratch, const Tensors t, const Step& step) {
  const typename P::Sum* b = scratch.b;
  if constexpr (P::is_b_prepared) {
    b = P::prepared_b(t) + prepared_offset<P>(step);
  } else {
    pack_b<P>(scratch.b, t, step.batch, step.left, step.columns, step.front, step.depth);
  }
  if constexpr (P::packs_a) pack_a<P>(scratch.a, t, step.batch, step.top, step.rows, step.front, step.depth);
  for (Index row = 0; P::depth_per_word == 4 && row < step.rows; ++row)
    scratch.excess[row] = excess_of(scratch.a + row * P::a_stride, step.depth);
  point_at_rows(scratch, t, step);

  // While one panel or one step is in use, its register tiles share out the fetching of the next.
  const Index down = ceil_divide(step.rows, P::micro_m);
  const Index across = ceil_divide(step.columns, P::micro_n);
  const Index share = step.depth / 4 * P::ahead_bytes;
  for (Index outer = 0; outer < (P::walks_along_rows ? down : across); ++outer) {
    for (Index inner = 0; inner < (P::walks_along_rows ? across : down); ++inner) {
      const Index i = P::walks_along_rows ? outer : inner;
      const Index j = P::walks_along_rows ? inner : outer;
      const char* ahead =
          P::walks_along_rows
              ? reinterpret_cast<const char*>(b + across * panel_size<P>) + (i * across + j) * share
              : reinterpret_cast<const char*>(b + (j + 1) * panel_size<P>) + i * share;
      multiply_any<P>(step.rows - i * P::micro_m, step.columns - j * P::micro_n, scratch, t, step,
                      i * P::micro_m, j * P::micro_n, b + j * panel_size<P>, ahead);
    }
  }
}

template <class Nest>
void prepare_contraction(const Tensors& t) {
  using P = InWords<Nest>;
  for_each_task<P::threads>(P::batches * ceil_divide(P::columns, P::tile_n), [&](Index tile) {
    for_each_step<P>(tile, 1, [&](const Step& step) {
      pack_b<P>(P::prepared_b(t) + prepared_offset<P>(step), t, step.batch, step.left, step.columns,
                step.front, step.depth);
    });
  });
}

template <class Nest>
void run_contraction(const Tensors& t) {
  using P = InWords<Nest>;
  const Index rows = P::row_count(t);
  const Index tiles = P::batch_count(t) * ceil_divide(rows, P::tile_m) * ceil_divide(P::columns, P::tile_n);
  share_out<P::threads>(tiles, [&](int thread, Index tile) {
    auto& scratch = scratch_of<Scratch<P>, P>(t, thread);
    if (!P::packs_a && tile == thread) __builtin_memset(scratch.a, 0, sizeof scratch.a);
    for_each_step<P>(tile, rows, [&](const Step& step) { multiply_step(scratch, t, step); });
  });
}
