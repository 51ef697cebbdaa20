#pragma once

#include "gen/cuda/main_loop.h"

// How operands get to shared memory.

namespace kprof::gen::cuda {

/// From the slowest way, which takes anything, to the fastest. The last is a mode of TMA.
enum class Loader : std::uint8_t { threads, cp_async, tma, im2col };

struct Loading {
  Loader loader = Loader::threads;
  bool is_depth_major = true;
  bool gains_by_repacking = false;
  TensorMap map;  ///< For TMA. Its box is still to be set.

  bool is_by_tma() const { return loader >= Loader::tma; }
};

/// For boxes of `groups`, from the contiguous one outwards, if each of them lies evenly in memory.
std::optional<TensorMap> tensor_map_of(const Expr& value, const std::array<Exprs, 3>& groups);

/// Whether a loop can take an operand whose neighbours in memory differ in row.
enum class Turning : std::uint8_t { allowed, forbidden };

/// For a loop that has the loaders up to `fastest`. One that has only threads can turn elements of any size.
Loading loading_of(const Lowered& lowered, const Operand& operand, Loader fastest,
                   Turning turning = Turning::allowed);

/// Repacks the operands that gain by it. Returns the nests that must run first.
std::vector<Nest> repack_slow_operands(Lowered& lowered, Nest& nest, Loader fastest);

/// The struct of an operand of tensor cores, which is read in steps of `tile_rows` by `tile_k`. Shared memory
/// holds only `lines` of those rows, if that is given.
void emit_operand(Source& source, std::string_view name, const Operand& operand, const Loading& loading,
                  int tile_rows, int tile_k, int lines = 0);

/// The same for one that threads read as `type`.
void emit_widened_operand(Source& source, std::string_view name, const Operand& operand, Type type,
                          int tile_rows, int tile_k, Turning turning = Turning::allowed);

}  // namespace kprof::gen::cuda
