#pragma once

#include <map>
#include <optional>

#include "analysis/op_tree.h"
#include "core/lists.h"
#include "ops/estimate.h"

namespace kprof {

/// The sizes of the ops that multiply one matrix by another, for passes that run before costs are known. In a
/// language model such a product has a row for each token.
class PlainProducts {
 public:
  PlainProducts(const Trace& trace, const OpTree& ops) : trace_(trace), ops_(ops) {}

  /// Nothing for any other op, and for `absent`.
  std::optional<Gemm> of(SpanId op) {
    if (ops_.family_of(op) != Family::gemm) return std::nullopt;
    return cached(known_, {ops_[op].name, ops_[op].arguments}, [&]() -> std::optional<Gemm> {
      const Estimate found = estimate(ops_.spec_of(op), trace_.op_call(ops_[op]));
      const Cost* cost = std::get_if<Cost>(&found);
      const Gemm* gemm = cost && !cost->is_routed ? std::get_if<Gemm>(&cost->problem) : nullptr;
      return gemm && gemm->batch == 1 ? std::optional(*gemm) : std::nullopt;
    });
  }

 private:
  const Trace& trace_;
  const OpTree& ops_;
  std::map<std::pair<StringId, ArgumentsId>, std::optional<Gemm>> known_;
};

}  // namespace kprof
