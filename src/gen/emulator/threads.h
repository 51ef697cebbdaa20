#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace kprof::gen {

inline constexpr int warp_size = 32;

/// The threads of a cluster's blocks, as fibers. A warp runs until none of its lanes can, and then the next
/// one does.
class Threads {
 public:
  Threads(int count, int blocks, bool reverses_warps);
  ~Threads();
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  /// Runs `body` on each thread, and tells `on_switch` the rank of the block and the thread in it whenever
  /// another runs. Throws what a thread throws, or Error at a deadlock.
  using OnSwitch = std::function<void(int rank, int thread)>;
  void run(const std::function<void()>& body, const OnSwitch& on_switch);

  int blocks() const { return static_cast<int>(blocks_.size()); }
  bool has_ended(int rank) const { return blocks_[rank].alive == 0; }

  /// Lets other threads run until `is_ready` holds. `what` names the wait in the report of a deadlock.
  void wait_until(const std::function<bool()>& is_ready, std::string_view what);

  // These return when all threads that have not ended have called them.
  void meet_block() { meet(blocks_[running_ / block_threads_], "the block's barrier"); }
  void meet_cluster() { meet(cluster_, "the cluster's barrier"); }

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

  struct Group {
    int alive = 0;
    int arrived = 0;
    int round = 0;
  };

  void meet(Group& group, std::string_view what);
  bool run_warp(int warp, const OnSwitch& on_switch);
  [[noreturn]] void report_deadlock() const;

  std::vector<Thread> threads_;
  std::vector<Meeting> warps_;
  std::vector<Group> blocks_;
  Group cluster_;
  std::deque<std::function<void()>> deferred_;
  std::exception_ptr failure_;
  int block_threads_;
  bool reverses_warps_;
  int running_ = 0;
};

}  // namespace kprof::gen
