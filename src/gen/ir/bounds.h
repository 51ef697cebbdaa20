#pragma once

#include "gen/ir/expr.h"

namespace kprof::gen {

/// All that a type of whole numbers holds.
Interval range_of(Type type);

/// Covers every value that a whole number can take, whatever the data. With Q of type u8, `(Q[i] >> 4) - 8`
/// spans -8 to 7.
Interval bounds_of(const Expr& e);

}  // namespace kprof::gen
