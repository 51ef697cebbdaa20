#pragma once

#include <optional>
#include <string>

#include "analysis/analysis.h"

namespace kprof::bench {

/// A traced attention, norm or softmax, in the terms of the built-in op of its class.
struct TracedFusion {
  std::string params;   ///< Without the type.
  std::string note;     ///< How the op differs from the call.
  std::string refusal;  ///< Why no op stands for the call, if none does.

  std::strong_ordering operator<=>(const TracedFusion&) const = default;
};

/// For a call that has a cost. Nothing unless it is a forward attention, RMS norm, layer norm or softmax.
std::optional<TracedFusion> fusion_of(const Analysis& analysis, const Call& call);

}  // namespace kprof::bench
