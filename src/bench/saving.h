#pragma once

#include <optional>
#include <set>
#include <string>

#include "bench/benchmark.h"
#include "bench/traced_ops.h"

namespace kprof::bench {

/// What a step would gain if the traced calls sped up as the result does against `vendor_ns`, the vendor's
/// time for them. It is negative for a loss. Nothing unless the result is right and is from the traced
/// device.
inline std::optional<double> projected_saving(const TracedOp& traced, const Result& result, double vendor_ns,
                                              const std::string& device) {
  if (traced.devices != std::set{device} || !result.is_verified() || vendor_ns <= 0) return std::nullopt;
  return traced.ns_per_step * (1 - result.race.generated_ns / vendor_ns);
}

}  // namespace kprof::bench
