#include "load/in_parallel.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/cores.h"

namespace kprof {
namespace {

/// Ends a task after another has failed.
struct Cancelled : std::exception {};

/// Tasks start in order, and hold their memory until they have finished in order. So the earliest that is
/// under way never waits for a later one.
struct Scheduler {
  std::span<const std::uint64_t> memory;
  std::uint64_t limit;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t started = 0;
  std::size_t finished = 0;
  std::uint64_t in_use = 0;
  std::exception_ptr failure;

  void work(const Task& task, unsigned threads) try {
    while (const std::optional<std::size_t> index = start_next()) {
      const AwaitTurn await_turn = std::bind_front(&Scheduler::await_turn, this, *index);
      task(*index, threads, await_turn);
      await_turn();
      const std::scoped_lock lock(mutex);
      in_use -= memory[finished++];
      changed.notify_all();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex);
    if (!failure) failure = std::current_exception();
    changed.notify_all();
  }

  std::optional<std::size_t> start_next() {
    std::unique_lock lock(mutex);
    const auto is_over = [&] { return failure || started == memory.size(); };
    changed.wait(lock, [&] { return is_over() || started == finished || in_use + memory[started] <= limit; });
    if (is_over()) return std::nullopt;
    in_use += memory[started];
    return started++;
  }

  void await_turn(std::size_t index) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return failure || finished == index; });
    if (failure) throw Cancelled();
  }
};

}  // namespace

void in_parallel(std::span<const std::uint64_t> memory, const ReadLimits& limits, const Task& task) {
  if (memory.empty()) return;
  // Cores that the memory limit would leave unused go to the tasks that can run.
  const std::uint64_t cores = limits.jobs > 0 ? limits.jobs : available_cores();
  const std::uint64_t that_fit = limits.memory_bytes / std::max<std::uint64_t>(std::ranges::min(memory), 1);
  const std::uint64_t workers =
      std::clamp<std::uint64_t>(that_fit, 1, std::min<std::uint64_t>(cores, memory.size()));
  const auto threads = static_cast<unsigned>(cores / workers);

  Scheduler scheduler{memory, limits.memory_bytes};
  {
    std::vector<std::jthread> helpers;
    for (std::uint64_t i = 1; i < workers; ++i) helpers.emplace_back([&] { scheduler.work(task, threads); });
    scheduler.work(task, threads);
  }
  if (scheduler.failure) std::rethrow_exception(scheduler.failure);
}

}  // namespace kprof
