#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "analysis/calls.h"
#include "analysis/costs/clues.h"
#include "analysis/op_tree.h"

namespace kprof {

/// The profiler copies a collective's description from its op to its kernel, which then has arguments.
Estimate estimate_stated_by(const Activity& kernel, const Trace& trace);

/// Asks the cost models about an op in its surroundings, once for each distinct question.
class OpEstimator {
 public:
  /// The answers are kept in `estimates`.
  OpEstimator(const CallTable& table, const OpTree& ops, std::deque<Estimate>& estimates)
      : table_(table), ops_(ops), estimates_(estimates) {}

  /// `launch` is the one that carries the call's cost.
  const Estimate* of_op(SpanId op, LaunchId launch);
  const Estimate* of_kernel(LaunchId kernel);
  /// For work that libraries launch outside any op: a batch of sends and receives, or the step of apex's
  /// Adam. Null for any other kernel.
  const Estimate* of_work_without_op(LaunchId kernel);
  /// The cost of a backward op, from the estimate of its forward op.
  const Estimate* of_backward(const Estimate* forward, Family family, int gradients);

 private:
  /// An op's name and arguments, which are all that a model sees of it.
  struct Signature {
    StringId name{};
    ArgumentsId arguments = absent;

    bool operator==(const Signature&) const = default;
  };

  /// All that an estimate depends on. The fields are those of `Surroundings`.
  struct Question {
    Signature op;
    std::vector<Signature> enclosing;
    std::vector<Signature> inside;
    Signature next;
    Signature range;
    StringId kernel{};
    Dtype kernel_dtype = Dtype::unknown;
    const Batch* batch = nullptr;
    Signature forward;
    std::vector<LaunchedKernel> kernels;
    Signature outer;
    std::vector<Signature> before;
    const TensorList* gradients = nullptr;
    const OpSpec* unrecorded = nullptr;  ///< Stands for `op` where the trace has none.

    bool operator==(const Question&) const = default;
  };

  struct Hash {
    std::size_t operator()(const Question& question) const;
  };

  Signature signature_of(SpanId span) const;
  std::vector<Signature> signatures_of(const std::vector<SpanId>& spans) const;
  void add_neighbours(SpanId op, const OpSpec& spec);
  void add_kernels(const Call& call);
  void add_clues_to_lists(SpanId op, const OpSpec& spec);
  void start_question(SpanId op, LaunchId launch);
  SpanId next_taker(SpanId op) const;
  Estimate answer(const OpSpec* spec) const;

  const CallTable& table_;
  const OpTree& ops_;
  std::deque<Estimate>& estimates_;
  Clues clues_{table_, ops_};
  Question question_;  // reused, to spare its allocations
  std::unordered_map<Question, const Estimate*, Hash> answers_;
  std::map<ArgumentsId, const Estimate*> kernel_answers_;
  std::map<std::pair<const Estimate*, int>, const Estimate*> backward_answers_;  // and by gradients
};

}  // namespace kprof
