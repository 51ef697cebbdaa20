#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/op_tree.h"

namespace kprof {

/// Asks the cost models about an op in its surroundings, once for each distinct question.
class OpEstimator {
 public:
  OpEstimator(Analysis& analysis, const OpTree& ops) : analysis_(analysis), ops_(ops) {}

  /// `launch` is the call's main one.
  const Estimate* of_op(Index op, Index launch);

  /// The cost of a backward op, from the estimate of its forward op.
  const Estimate* of_backward(const Estimate* forward, Family family, int gradients);

 private:
  /// The ops that a model may look at.
  struct Neighbours {
    std::vector<Index> enclosing;
    std::vector<Index> inside;
    Index next = absent;
  };
  void find_neighbours(Index op);
  Index next_taker(Index op) const;

  Analysis& analysis_;
  const OpTree& ops_;
  Neighbours neighbours_;
  std::u32string question_;
  std::unordered_map<std::u32string, const Estimate*> answers_;
  std::unordered_map<const Estimate*, std::array<const Estimate*, 2>> backward_answers_;  // by gradients
};

}  // namespace kprof
