#pragma once

#include "gen/lower/nest.h"

namespace kprof::gen {

/// Sets `low_bit`, if `nest` is a contraction of floats whose `b` has that form. If `b` is made of integers
/// at all, `lowered.notes` says so, or why not.
void find_low_bit(Lowered& lowered, Nest& nest);

// What is packed, for the nests that prepare it. The arguments are indices, and beyond the edges the last
// weights repeat, so that no code is decoded that the op does not have.

/// A word of the codes at these depths, the first in the lowest bits.
Expr packed_codes(const LowBit& weights, const Expr& column, const Exprs& depths);

/// The scale or a group value, for the group with this number.
Expr of_group(const LowBit& weights, const Expr& value, const Expr& column, const Expr& group);

}  // namespace kprof::gen
