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
class Scheduler {
 public:
  Scheduler(std::span<const std::uint64_t> memory, std::uint64_t limit) : memory_(memory), limit_(limit) {}

  void work(const Task& task, unsigned threads) try {
    while (const std::optional<std::size_t> index = start_next()) {
      const AwaitTurn await_turn = std::bind_front(&Scheduler::await_turn, this, *index);
      task(*index, threads, await_turn);
      await_turn();
      const std::scoped_lock lock(mutex_);
      in_use_ -= memory_[finished_++];
      changed_.notify_all();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    changed_.notify_all();
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::optional<std::size_t> start_next() {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return failure_ || started_ == memory_.size(); };
    changed_.wait(
        lock, [&] { return is_over() || started_ == finished_ || in_use_ + memory_[started_] <= limit_; });
    if (is_over()) return std::nullopt;
    in_use_ += memory_[started_];
    return started_++;
  }

  void await_turn(std::size_t index) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || finished_ == index; });
    if (failure_) throw Cancelled();
  }

  std::span<const std::uint64_t> memory_;
  std::uint64_t limit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::uint64_t in_use_ = 0;
  std::exception_ptr failure_;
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

  Scheduler scheduler(memory, limits.memory_bytes);
  {
    std::vector<std::jthread> helpers;
    for (std::uint64_t i = 1; i < workers; ++i) helpers.emplace_back([&] { scheduler.work(task, threads); });
    scheduler.work(task, threads);
  }
  scheduler.rethrow_failure();
}

}  // namespace kprof
