#include "ops/problem.h"

namespace kprof {

std::vector<NamedSize> contiguous_sizes(const Problem& problem) {
  if (const auto* gemm = std::get_if<Gemm>(&problem)) {
    const NamedSize m{"m", gemm->m};
    const NamedSize n{"n", gemm->n};
    const NamedSize k{"k", gemm->k};
    return {n, gemm->a_transposed ? m : k, gemm->b_transposed ? k : n};
  }
  if (const auto* conv = std::get_if<Conv>(&problem); conv && conv->groups == 1)
    return {{"c", conv->channels}, {"f", conv->filters}};
  return {};
}

}  // namespace kprof
