#pragma once

#include <optional>
#include <vector>

#include "analysis/calls.h"
#include "analysis/op_tree.h"

namespace kprof {

/// Finds the ops that tell what a call's own arguments do not. Few traces need this, so each index is built
/// when it is first asked for.
class Clues {
 public:
  Clues(const CallTable& table, const OpTree& ops) : table_(table), ops_(ops) {}

  /// The gradients that the op's process last gave to its parameters, with no optimizer's op among them. Null
  /// if there were none.
  const TensorList* gradients_before(SpanId op);
  /// The unbroken run of reshaping views that ends just before the op, but no more than `most`.
  std::vector<SpanId> views_before(SpanId op, std::size_t most) const;
  /// The op that runs next within the same autograd node, allocations aside.
  SpanId op_after(SpanId op) const;
  /// The unbroken run of collectives' ops that ends at a launch, and that launched nothing themselves.
  std::vector<SpanId> queued_before(Place launch);

 private:
  using Moment = std::pair<std::int64_t, Nanoseconds>;  // in a process
  struct Pass {
    Moment start;
    TensorList gradients;
  };

  std::span<const SpanId> begun_before(Place place) const;
  std::vector<Pass> find_passes() const;
  std::vector<std::pair<ThreadId, Nanoseconds>> find_collective_launches() const;

  const CallTable& table_;
  const OpTree& ops_;
  std::optional<std::vector<Pass>> passes_;
  std::optional<std::vector<std::pair<ThreadId, Nanoseconds>>> collective_launches_;
};

}  // namespace kprof
