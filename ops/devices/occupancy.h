#pragma once

#include <cstdint>
#include <optional>

#include "core/architecture.h"
#include "core/device_resources.h"

namespace kprof {

struct BlockNeeds {
  std::int64_t threads = 0;
  std::int64_t registers_per_thread = 0;
  std::int64_t shared_bytes = 0;
};

/// The share of a multiprocessor's warps that can be resident at once, from 0 to 1. Limits that `resources`
/// lacks come from the architecture. Nothing for an architecture whose rules are unknown, which includes
/// AMD's.
std::optional<double> occupancy(const BlockNeeds& block, Architecture architecture,
                                const DeviceResources& resources);

}  // namespace kprof
