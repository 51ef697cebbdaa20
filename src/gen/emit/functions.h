#pragma once

#include "gen/emit/code.h"
#include "gen/lower/nest.h"

// The generated half of a kernel: static functions that say what one nest reads, computes and writes. The
// other half, a loop of the runtime, calls them with plain coordinates. Most work on a run of `width`
// neighbours, of which the first `count` exist.

namespace kprof::gen {

struct Coordinate {
  std::string_view name;
  Exprs axes;
};
using Coordinates = std::vector<Coordinate>;

struct Run {
  std::string_view along;  ///< A coordinate's name.
  int width = 1;
  bool starts_aligned = true;  ///< At a multiple of `width`.
  bool ends_in_zeros = true;   ///< Otherwise lanes from `count` on may hold anything.
};

Coordinates coordinates_of(const Operand& operand);

/// The runtime's loop for a nest, without its "run_".
std::string_view loop_of(const Nest& nest);

/// `name(values, t, coordinates..., count)`, which gives `value` as `type`.
void emit_run(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
              Expr value, Type type, std::string_view more_parameters = "");

/// `address(t, batch, row, k)` and `inside(t, batch, row, k)`, for an operand that is a plain read.
void emit_address(Lowered& lowered, Code& code, const Operand& operand);

/// `prefetch(t, batch, row, column)`, which starts to fetch these loads into the L2 cache.
void emit_prefetch(Lowered& lowered, Code& code, const Nest& nest, Exprs places);

/// What every nest has: its extents and types, `evaluate` and `write`, and for a reduction `terms`,
/// `identity` and `combine`. Runs of results are `width` long, and runs of terms `term_width`. `store` is the
/// runtime's function for a contiguous run.
void emit_nest(Lowered& lowered, Code& code, const Nest& nest, int width, int term_width,
               std::string_view store);

}  // namespace kprof::gen
