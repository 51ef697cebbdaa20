#pragma once

#include "gen/ir/program.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Inlines stages into their readers, flattens indices and classifies each nest. A reduction moves only into
/// its epilogue. With `keep_stages`, or the attribute @stored, a stage without one gets memory instead.
///
/// For example, with m = 4, n = 6 and k = 8,
///
///     stage S[i in m, j in n]: f32 = sum(A[i, r] * B[r, j] for r in k)
///     output Y[i in m, j in n]: f32 = max(S[i, j], 0)
///
/// becomes one contraction. Y reads each S at its own place, so S needs no memory:
///
///     rows i, columns j, depth r;  a = A[8 * i + r];  b = B[6 * r + j];  Y[6 * i + j] = max(accumulator, 0)
Lowered lower(const Program& program, bool keep_stages);

}  // namespace kprof::gen
