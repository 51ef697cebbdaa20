#pragma once

#include "gen/emit/function.h"

// The generated half of a kernel: the members of a struct that say what one nest reads, computes and writes.
// The other half, a loop of the runtime, calls them.

namespace kprof::gen {

Coordinates coordinates_of(const Operand& operand);

/// "batch", "row" and "column". A part counts as the outermost batch.
Coordinates coordinates_of_results(const Nest& nest);

/// The runtime's loop for a nest, without its "run_".
std::string_view loop_of(const Nest& nest);

/// `address(t, batch, row, k)` and `inside(t, batch, row, k)`, for an operand that is a plain read.
void emit_address(Lowered& lowered, Code& code, const Operand& operand);

/// `name(t)`, which is how much of a group's extent this run has.
void emit_count(const Lowered& lowered, Code& code, std::string_view name, const Exprs& group);

/// `batches`, `rows` and `columns`, which are the most; `batch_count(t)` and `row_count(t)`; and `rows_vary`.
void emit_extents(const Lowered& lowered, Code& code, const Nest& nest);

/// What every nest but one of rows has: its extents and types, `evaluate` and `write`, and for a reduction
/// `terms`, `identity` and `combine`. Runs of results are `width` long, or those of their sums if there are
/// several `products`. Runs of terms are `term_width` long. `store` is the runtime's function for a
/// contiguous run.
void emit_nest(Lowered& lowered, Code& code, const Nest& nest, int width, int term_width,
               std::string_view store);

/// What an attention has besides, for runs of scores along "row" or "key":
///
///     head                                                 the depth of q and k; `depth` is that of the keys
///     first_key(t, batch, row), end_key(t, batch, row)
///     score(values, t, batch, row, key, count, sums)
///     write_statistics(t, batch, row, most, total)         which finish_attention() calls
void emit_attention(Lowered& lowered, Code& code, const Nest& nest, Run scores);

/// For runs of `width` low-bit weights:
///
///     bits, group, is_signed, has_levels
///     struct Groups                                        with the arrays value0, value1..., widened
///     level(t, code)                                       if it has levels
///     decode(values, t, count, codes, levels, groups)      which gives the weights as floats, without their
///     scale
void emit_decoding(Lowered& lowered, Code& code, const LowBit& weights, int width);

}  // namespace kprof::gen
