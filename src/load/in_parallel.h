#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace kprof {

struct ReadLimits {
  unsigned jobs = 0;                                    ///< Zero for one on each core.
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;  ///< For the tasks that are under way at once.
};

/// Returns once all earlier tasks have ended. From then on a task is the only one that is past this call.
using AwaitTurn = std::function<void()>;
/// Does the task with an index, on so many threads of its own.
using Task = std::function<void(std::size_t index, unsigned threads, const AwaitTurn&)>;

/// Runs one task for each estimate of memory, as many at once as the limits allow. One that is over the limit
/// runs alone. The first exception stops the rest, and is thrown on.
void in_parallel(std::span<const std::uint64_t> memory, const ReadLimits& limits, const Task& task);

}  // namespace kprof
