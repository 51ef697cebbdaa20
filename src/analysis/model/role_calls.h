#pragma once

#include <map>
#include <vector>

#include "analysis/model/layer_match.h"
#include "analysis/passes.h"

namespace kprof {

/// Makes a call of each kernel that has a role in a model and no cost yet. Its helpers join it.
class RoleCalls {
 public:
  RoleCalls(const CallTable& table, Additions additions) : table_(table), additions_(additions) {}

  /// `kernels` are those of the pass. Throws std::overflow_error.
  void add(const std::vector<LaunchId>& kernels, const ForwardPass& pass, const LayerMatch& match);
  /// Takes the table that this was made with.
  CallTable applied_to(CallTable table) &&;

 private:
  /// What a kernel does.
  struct Task {
    std::string_view name;
    Family family = Family::other;
    const Estimate* estimate = nullptr;
    StringId module{};
  };
  struct Move {
    LaunchId launch;
    std::size_t call;  // in `calls_`
    LaunchCost cost;
  };
  class Tasks;

  bool sums_experts(const LayerKernel& previous, const LayerKernel& kind, LaunchId launch) const;
  bool is_open(LaunchId launch, const Task& task) const;
  void add_call(LaunchId launch, const Task& task);
  void add_helper(LaunchId launch, std::optional<Move> main);

  const CallTable& table_;
  Additions additions_;
  std::vector<Call> calls_;
  std::vector<Move> moves_;
  std::map<std::pair<const LayerMatch*, const Batch*>, std::vector<Task>> tasks_;
  std::map<std::pair<const Product*, std::size_t>, std::optional<WeightFormat>> formats_;  // and by layer
};

}  // namespace kprof
