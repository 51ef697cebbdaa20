#pragma once

#include "gen/lower/steps.h"

// The passes that make one kernel of several steps. Each says in `lowered.notes` what it fused, and why it
// left alone what looked like its pattern.

namespace kprof::gen {

/// A product, a softmax along its last axis, and a product over that axis. The scores are never stored.
///
///     S[i, j] = sum(Q[i, l] * K[j, l]) if j <= i else -inf        score: accumulator;  keys: 0 up to i + 1
///     M[i] = max(S[i, j])
///     T[i] = sum(exp(S[i, j] - M[i]))
///     O[i, e] = sum(exp(S[i, j] - M[i]) / T[i] * V[j, e])         O[i, e] = accumulator / total
void fuse_attention(Lowered& lowered, Steps& steps);

/// Products that share an operand and meet in one result. The columns of their other operands alternate.
///
///     Y[i, j] = silu(sum(X[i, l] * G[j, l])) * sum(X[i, l] * U[j, l])
///
///     a = X[i, l];  b = G[j, l] if p == 0 else U[j, l];  Y[i, j] = silu(accumulator) * accumulator1
void fuse_products(Lowered& lowered, Steps& steps);

/// Products that share an operand and have results of their own, as queries, keys and values do. Their
/// weights stand side by side, and each result is a Section of the columns.
void fuse_projections(Lowered& lowered, Steps& steps);

/// Reductions along a row and the maps around them, as passes over one row while it is at hand.
///
///     S[i] = sum(X[i, j] * X[i, j])         pass 1 holds S
///     Y[i, j] = X[i, j] / sqrt(S[i])        pass 2 stores Y
void fuse_rows(Lowered& lowered, Steps& steps, int processors);

}  // namespace kprof::gen
