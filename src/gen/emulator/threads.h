#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace kprof::gen {

inline constexpr int warp_size = 32;

/// The threads of a block, as fibers. A warp runs until none of its lanes can, and then the next one does.
class Threads {
 public:
  Threads(int count, bool reverses_warps);
  ~Threads();
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  /// Runs `body` on each thread, and keeps `current` at the number of the one that runs. Throws what a thread
  /// throws, or Error at a deadlock.
  void run(const std::function<void()>& body, int& current);

  /// Lets other threads run until `is_ready` holds. `what` names the wait in the report of a deadlock.
  void wait_until(const std::function<bool()>& is_ready, std::string_view what);

  /// Returns when all threads that have not ended have called it.
  void meet_block();

  /// Returns when all lanes have called it. The last one runs `together` with what each lane brought.
  using Brought = std::array<void*, warp_size>;
  void meet_warp(std::string_view instruction, void* own,
                 const std::function<void(const Brought&)>& together);

  /// Runs `event` as late as can be: when no thread can go on without it.
  void defer(std::function<void()> event) { deferred_.push_back(std::move(event)); }

 private:
  struct Thread;
  struct Meeting {
    Brought brought{};
    std::string_view instruction;
    int arrived = 0;
    int round = 0;
  };

  bool run_warp(int warp, int& current);
  [[noreturn]] void report_deadlock() const;

  std::vector<Thread> threads_;
  std::vector<Meeting> warps_;
  Meeting block_;
  std::deque<std::function<void()>> deferred_;
  std::exception_ptr failure_;
  bool reverses_warps_;
  int running_ = 0;
  int alive_ = 0;
};

}  // namespace kprof::gen
