#pragma once

#include "gen/cuda/wgmma_plan.h"

namespace kprof::gen::cuda {

/// Lists and ranks the schedules of a contraction under the wgmma loop.
Candidates wgmma_schedules(const Lowered& lowered, const Nest& nest, const Target& target);

}  // namespace kprof::gen::cuda
