#pragma once

#include <array>
#include <string_view>
#include <variant>
#include <vector>

#include "core/op_call.h"
#include "ops/cost.h"
#include "ops/op_table.h"
#include "ops/serving/batch.h"

namespace kprof {

/// One of the kernels that a call launched itself.
struct LaunchedKernel {
  std::string_view name;
  std::array<std::uint32_t, 3> grid{};  ///< Zeros when unknown.
  Family family = Family::other;        ///< This and the rest are by its name.
  Dtype dtype = Dtype::unknown;
  bool is_helper = false;

  bool operator==(const LaunchedKernel&) const = default;
};

/// What a model may fall back on where a call's own arguments lack something.
struct Surroundings {
  std::vector<OpCall> enclosing;  ///< Ops of the same family around the call, innermost first.
  OpCall next;                    ///< The op that ran after those, which often takes the call's result.
  std::vector<OpCall> inside;     ///< The first few ops that the call ran.
  Dtype kernel_dtype = Dtype::unknown;
  OpCall range;  ///< The innermost around the launch. PyTorch's "nccl:all_reduce" has the tensors.
  std::string_view kernel;
  std::int64_t world_size = 0;   ///< Zero if unknown.
  const Batch* batch = nullptr;  ///< For attention in a serving engine's step, what that works on.
  OpCall forward;                ///< For an autograd node, the op that made it.

  // These are only for the calls that `needs_launches` picks.
  std::vector<LaunchedKernel> kernels;
  OpCall outer;                           ///< The op around the call.
  std::vector<OpCall> before;             ///< The ops that made its operands or queued its work, in order.
  const TensorList* gradients = nullptr;  ///< What the last backward passes gave to parameters, in order.
};

using Estimate = std::variant<Cost, NoCost>;

/// `spec` is the call's, or null for an unknown op. This never throws for what a trace holds: strange
/// arguments and figures beyond 64 bits give NoCost.
Estimate estimate(const OpSpec* spec, const OpCall& call, const Surroundings& surroundings = {});

/// The cost of a backward op that has no arguments of its own, from its forward op's. `gradients` counts for
/// a product or a convolution, where each is a product of its own.
Estimate estimate_backward(const Cost& forward, Family family, int gradients);

}  // namespace kprof
