#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/count.h"
#include "core/dtype.h"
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

/// What one call of an op costs, by the rules in docs/counting.md.
struct Cost {
  Work work;
  Problem problem;
  Dtype dtype = Dtype::unknown;
  std::optional<Shape> output_shape;  ///< Of its first result, if known.

  /// The part of `work` that is the weight gradient's, when a call computes the input's too.
  std::optional<Work> weight_gradient;
  /// What its backward op costs, for a trace that gives that op no arguments. For a product or a convolution
  /// it is the cost of one gradient.
  std::optional<Work> backward;
  std::optional<Message> message;
  bool leaves_device = false;  ///< It is bound by a link, not by the device.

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
};

struct NoCost {
  WhyNoCost why;
  std::string reason;
};

}  // namespace kprof
