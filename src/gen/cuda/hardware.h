#pragma once

#include "gen/backend.h"

// What every CUDA GPU has, and what the cost models assume. The models only rank schedules: their figures are
// round ones from datasheets, for one multiprocessor.

namespace kprof::gen::cuda {

inline constexpr int warp_threads = 32;
inline constexpr int word_bytes = 4;
inline constexpr int chunk_bytes = 16;  ///< The widest access.
inline constexpr int line_bytes = 128;
inline constexpr int register_file = 65536;

inline constexpr double cycles_per_ns = 1.5;
inline constexpr double l2_bytes_per_cycle = 48;
inline constexpr double memory_bytes_per_cycle = 12;
inline constexpr double memory_latency_cycles = 800;
inline constexpr double launch_cycles = 4000;
inline constexpr double saturating_threads = 1024;
inline constexpr double fma_per_cycle = 128;

inline constexpr double unhidden_share =
    0.1;  ///< Of the quicker parts of a step, which the slowest does not cover.
inline constexpr std::int64_t max_split_waves = 4;

inline constexpr int usual_threads = 256;
inline constexpr double tie_breaker =
    0.01;  ///< Favours a usual choice among those that the model finds equal.

/// Multiply-adds by mma.sync.
inline double mma_per_cycle(const Target& target, Type element) {
  return (target.sm == 90 ? 2560.0 : 2048.0) / size_of(element);
}

/// For the whole GPU to move this much to or from its memory.
inline double memory_cycles(double bytes, const Target& target) {
  return bytes / memory_bytes_per_cycle / target.processors;
}

/// The share of the memory's bandwidth that a launch has the threads to use.
inline double occupancy_of(const LaunchConfig& launch, const Target& target) {
  return std::min(1.0, real(launch.blocks) * launch.threads / (saturating_threads * target.processors));
}

}  // namespace kprof::gen::cuda
