#pragma once

#include "gen/emit/function.h"

namespace kprof::gen {

/// Which values a pass leaves for later passes, so that those need not compute or load them again.
enum class Keeps : std::uint8_t { nothing, costly_values, loads_too };

/// How many floats that makes for each column.
int kept_count(const Nest& nest, Keeps keeps);

/// The members of a nest of rows, for runs of `width` columns:
///
///     rows, row_count(t), width, longest        the last being the length of the longest pass
///     struct Scalars, and Kept                  what a row holds, and what each run of it keeps
///     passes(row)                               calls row.walk<Pass>() for each pass in turn
///
/// Each Pass has a `number`, a `length` (0 if it only computes a scalar) and the flag `reduces`. If its
/// length is not 0, the loop calls one of these for each run, with the same `kept` for the same `k` in every
/// pass:
///
///     step(sums, t, row, k, count, scalars, kept)       if it reduces; it has Sum, identity() and combine()
///     step(t, row, k, count, scalars, kept)             otherwise
///
/// Then, unless it was the second kind, each thread of the row calls the first of these, and one the second:
///
///     finish(scalars, t, row, sum), without `sum` unless it reduces
///     write(t, row, scalars)
///
/// A pass may read what an earlier one stored at the same `k`, so the same thread must take that in both.
void emit_passes(Lowered& lowered, Code& code, const Nest& nest, int width, Keeps keeps,
                 std::string_view store_run);

}  // namespace kprof::gen
