#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace kprof {

struct ReadLimits {
  unsigned jobs = 0;                                    ///< Zero for one on each core.
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;  ///< For the tasks that are under way at once.
};

/// Does the task with an index, on so many threads of its own, and returns what is left to do in order.
using Task = std::function<std::function<void()>(std::size_t index, unsigned threads)>;

/// Runs one task for each estimate of memory, as many at once as the limits allow. One that is over the limit
/// runs alone. What they return is called in the order of the tasks, and never two at once. The first
/// exception stops the rest, and is thrown on.
void in_parallel(std::span<const std::uint64_t> memory, const ReadLimits& limits, const Task& task);

}  // namespace kprof
