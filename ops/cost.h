#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/count.h"
#include "core/dtype.h"
#include "ops/family.h"
#include "ops/problem.h"

namespace kprof {

struct Work {
  Count flops;
  Count bytes;

  friend Work operator+(Work a, Work b) { return {a.flops + b.flops, a.bytes + b.bytes}; }
  friend Work operator-(Work a, Work b) { return {a.flops - b.flops, a.bytes - b.bytes}; }
  bool operator==(const Work&) const = default;
};

/// From the strongest claim to the weakest.
enum class Accuracy : std::uint8_t { exact, upper_bound, assumed };

constexpr std::string_view name_of(Accuracy accuracy) {
  switch (accuracy) {
    case Accuracy::exact: return "exact";
    case Accuracy::upper_bound: return "upper_bound";
    case Accuracy::assumed: return "assumed";
  }
  return {};
}

/// What stands before a figure of this accuracy, wherever people read it.
constexpr std::string_view mark_of(Accuracy accuracy) {
  if (accuracy == Accuracy::exact) return "";
  return accuracy == Accuracy::upper_bound ? "≤" : "~";
}

/// What a collective sends, as nccl-tests counts it.
struct Message {
  Count bytes;
  std::optional<double> bus_factor;  ///< Bus bandwidth over algorithm bandwidth. It needs the group's size.
};

/// The work of one of the kernels that a call runs in turn.
struct Stage {
  Family family = Family::other;  ///< By the kernel's name.
  Work work;
};

/// What one call of an op costs, by the rules in docs/counting.md.
struct Cost {
  Work work;
  Problem problem;
  Dtype dtype = Dtype::unknown;
  std::optional<Shape> output_shape;  ///< Of its first result, if known.

  /// The part of `work` that is the weight gradient's, when a call computes the input's too.
  std::optional<Work> weight_gradient;
  /// Parts of `work`, such as the two products of a mixture of experts. Those of a family go in order to the
  /// call's kernels of that family, if there are as many, helpers aside. The rest goes to the main kernel.
  std::vector<Stage> stages;
  /// What its backward op costs, for a trace that gives that op no arguments. For a product or a convolution
  /// it is the cost of one gradient.
  std::optional<Work> backward;
  std::optional<Message> message;
  bool leaves_device = false;  ///< It is bound by a link, not by the device.
  bool is_routed = false;      ///< Its bytes are those of as many experts as its tokens could have chosen.

  Accuracy accuracy = Accuracy::exact;
  std::string caveat;  ///< Why it is not exact.
};

/// Why a launch has no cost.
enum class WhyNoCost : std::uint8_t {
  no_launch_record,
  outside_any_op,
  graph_replay,
  no_model,
  no_shapes,
  missing_argument,
  unexpected_arguments,
  only_queued,
  no_lengths,
};

struct NoCost {
  WhyNoCost why;
  std::string reason;
};

}  // namespace kprof
