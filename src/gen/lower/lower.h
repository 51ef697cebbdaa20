#pragma once

#include "gen/ir/program.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Inlines stages into their readers, fuses what is left where it can, and classifies each nest. With
/// `keep_stages` nothing is fused, and only a reduction with an epilogue is inlined.
///
/// For example, with m = 4, n = 6 and k = 8,
///
///     stage S[i in m, j in n]: f32 = sum(A[i, r] * B[r, j] for r in k)
///     output Y[i in m, j in n]: f32 = max(S[i, j], 0)
///
/// becomes one contraction. Y reads each S at its own place, so S needs no memory:
///
///     rows i, columns j, depth r;  a = A[8 * i + r];  b = B[6 * r + j];  Y[6 * i + j] = max(accumulator, 0)
Lowered lower(const Program& program, bool keep_stages, int processors = 1);

/// Sets `prepares` if a nest makes scratch of constants alone. Its buffer is then constant too.
void mark_preparation(Lowered& lowered, Nest& nest);

}  // namespace kprof::gen
