#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/count.h"
#include "core/dtype.h"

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

/// What one call of an op costs, by the rules in docs/counting.md.
struct Cost {
  Work work;
  std::string params;
  Dtype dtype = Dtype::unknown;
  /// The part of `work` that is the weight gradient's, when a call computes the input's too.
  std::optional<Work> weight_gradient;
  Accuracy accuracy = Accuracy::exact;
  std::string caveat;  ///< Why it is not exact.
};

/// Why a launch has no cost.
enum class Gap : std::uint8_t {
  no_launch_record,
  outside_any_op,
  graph_replay,
  no_model,
  no_shapes,
  missing_argument,
  unexpected_arguments,
};

struct NoCost {
  Gap gap;
  std::string reason;
};

}  // namespace kprof
