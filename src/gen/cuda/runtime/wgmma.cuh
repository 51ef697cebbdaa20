#pragma once

#include "gen/cuda/runtime/consumer.cuh"
#include "gen/cuda/runtime/partial_sums.cuh"
#include "gen/cuda/runtime/producer.cuh"
#include "gen/cuda/runtime/staging.cuh"

// ---- Contractions by wgmma ----
// A block stays on its multiprocessor and takes tile after tile. Its first warpgroup fills a ring of stages,
// and the others multiply them, so the next tile's operands arrive during this one's epilogue. Two consumers
// either share each tile, or play ping-pong: they take tiles in turn, and one multiplies while the other
// finishes.

/// Each run is tested even if none can lie outside. Without those branches, ptxas starts on so many runs at
/// once that it spills.
template <class P, class Sum, int Blocks>
INLINE void store_by_threads(const Tensors& t, const Tile& tile, Index top, const Sum (&sums)[Blocks][4]) {
  for_each_run(sums, [&](int half, int column, const Sum(&run)[8]) {
    const Index row = top + 8 * half + thread_index() % 32 / 4;
    const Index left = tile.left + static_cast<int>(opaque(0)) + column;
    if (row < P::row_count(t) && left < P::columns)
      finish<P>(t, tile.result_batch, row, left, count_at<P::columns, 8>(left), run);
  });
}

template <class P, class Sum, int Slabs, int Blocks>
INLINE void finish_piece(const Tensors& t, const Piece& piece, int row, Sum (&sums)[Slabs][Blocks][4],
                         Staging<P>& staging) {
  if constexpr (P::stream_k > 0) {
    if (!piece.finishes) return pass_sums_on<P>(t, piece.top + row, sums);
    add_sums_of_helpers<P>(t, piece.top + row, piece.helpers, sums);
  }
  if constexpr (P::staged_boxes > 0) {
    staging.finish(t, piece, sums);
  } else {
    UNROLL for (int i = 0; i < Slabs; ++i)
      store_by_threads<P>(t, piece, piece.top + row + 64 * i, sums[i]);
  }
}

template <class P>
INLINE void consume(const Tensors& t, const Maps& maps, int consumer) {
  constexpr int slabs = P::tile_m / P::warps_m / 16;
  const int row = P::ping_pong ? 0 : consumer * slabs * 64;
  const int warp = uniform(thread_index() / 32 % 4);
  Staging<P> staging(maps, 4 * consumer + warp, row + 16 * warp);
  const auto yield_turn = [&] {
    if (P::ping_pong && thread_index() % 32 == 0) mbarrier_arrive(turn_barrier<P>(1 - consumer));
  };

  Ring<P> ring;
  Piece piece;
  u32 number = 0;
  for (Pieces<P> pieces; pieces.next(t, piece); ++number) {
    if (P::ping_pong && static_cast<int>(number % 2) != consumer) {
      ring.skip(piece.steps);
      continue;
    }
    if constexpr (P::stages_addend) {
      if (piece.finishes) staging.fetch_addend(piece);
    }
    if (P::ping_pong && number > 0) mbarrier_wait(turn_barrier<P>(consumer), (number - 1) / 2 % 2);
    typename P::Sum sums[slabs][P::tile_n / 8][4];
    if constexpr (P::promotes) {
      multiply_and_promote(sums, ring, t, piece, row);
    } else {
      multiply_steps(sums, ring, piece.steps, row, yield_turn);
    }
    finish_piece(t, piece, row + 16 * warp, sums, staging);
  }
  if constexpr (P::staged_boxes > 0) staging.drain();
}

template <class P>
INLINE void run_wgmma(const Tensors& t, const TensorMap& a, const TensorMap& b, const TensorMap& result,
                      const TensorMap& addend) {
  if (thread_index() == 0) initialise_barriers<P>();
  if (thread_index() == 32) {
    if constexpr (P::A::loader >= Loader::tma) prefetch_map(a);
    if constexpr (P::B::loader >= Loader::tma) prefetch_map(b);
    if constexpr (P::staged_boxes > 0) prefetch_map(result);
  }
  sync_threads();
  if constexpr (cluster_blocks<P> > 1) sync_cluster();
  follow_earlier_kernel();

  // Three warpgroups start with 168 registers for each thread, which the launchers check.
  constexpr bool trades_registers = P::threads == 384;
  constexpr int for_gathering = P::tile_m + P::tile_n > 256 ? 104 : 88;
  constexpr int producer_registers = gathers<P> ? for_gathering : 40;
  const int warpgroup = uniform(thread_index() / 128);
  const Maps maps{a, b, result, addend};
  if (warpgroup == 0) {
    if constexpr (trades_registers) give_up_registers<producer_registers>();
    if (gathers<P> || thread_index() == 0) produce<P>(t, maps);
  } else {
    if constexpr (trades_registers) claim_registers<(3 * 168 - producer_registers) / 2>();
    consume<P>(t, maps, warpgroup - 1);
  }
}
