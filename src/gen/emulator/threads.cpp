#include "gen/emulator/threads.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "core/error.h"

namespace kprof::gen {
namespace {

namespace context = boost::context;

constexpr std::size_t stack_bytes = 128 << 10;

/// Lends a thread's own stack to each of its fibers in turn, since mapping one takes longer than a small
/// block.
struct LentStack {
  context::stack_context stack;

  context::stack_context allocate() const { return stack; }
  void deallocate(context::stack_context& /*stack*/) const {}
};

}  // namespace

struct Threads::Thread {
  context::stack_context stack;
  context::fiber fiber;
  context::fiber scheduler;
  const std::function<bool()>* is_ready = nullptr;
  std::string_view waits_for;
};

Threads::Threads(int count, int blocks, bool reverses_warps)
    : threads_(static_cast<std::size_t>(count) * blocks),
      warps_(threads_.size() / warp_size),
      blocks_(blocks),
      block_threads_(count),
      reverses_warps_(reverses_warps) {
  for (Thread& thread : threads_) thread.stack = context::protected_fixedsize_stack(stack_bytes).allocate();
}

Threads::~Threads() {
  for (Thread& thread : threads_) {
    thread.fiber = {};
    context::protected_fixedsize_stack(stack_bytes).deallocate(thread.stack);
  }
}

void Threads::run(const std::function<void()>& body, const OnSwitch& on_switch) {
  cluster_.alive = static_cast<int>(threads_.size());
  for (Group& block : blocks_) block.alive = block_threads_;
  for (Thread& thread : threads_) {
    thread.fiber =
        context::fiber(std::allocator_arg, LentStack{thread.stack}, [&](context::fiber&& scheduler) {
          thread.scheduler = std::move(scheduler);
          try {
            body();
          } catch (const std::exception&) {
            failure_ = std::current_exception();
          }
          --cluster_.alive;
          --blocks_[running_ / block_threads_].alive;
          return std::move(thread.scheduler);
        });
  }
  const int warps = static_cast<int>(warps_.size());
  while (cluster_.alive > 0) {
    bool has_moved = false;
    for (int i = 0; i < warps; ++i) {
      while (run_warp(reverses_warps_ ? warps - 1 - i : i, on_switch)) has_moved = true;
    }
    if (has_moved) continue;
    if (deferred_.empty()) report_deadlock();
    deferred_.front()();
    deferred_.pop_front();
  }
  deferred_.clear();
}

bool Threads::run_warp(int warp, const OnSwitch& on_switch) {
  bool has_moved = false;
  for (int number = warp * warp_size; number < (warp + 1) * warp_size; ++number) {
    Thread& thread = threads_[number];
    if (!thread.fiber || (thread.is_ready && !(*thread.is_ready)())) continue;
    running_ = number;
    on_switch(number / block_threads_, number % block_threads_);
    thread.fiber = std::move(thread.fiber).resume();
    if (failure_) std::rethrow_exception(failure_);
    has_moved = true;
  }
  return has_moved;
}

void Threads::wait_until(const std::function<bool()>& is_ready, std::string_view what) {
  if (is_ready()) return;
  Thread& thread = threads_[running_];
  thread.is_ready = &is_ready;
  thread.waits_for = what;
  // When a fiber is destroyed, it unwinds from here.
  thread.scheduler = std::move(thread.scheduler).resume();
  thread.is_ready = nullptr;
}

void Threads::meet(Group& group, std::string_view what) {
  ++group.arrived;
  const int round = group.round;
  wait_until([&group, round] { return group.round != round || group.arrived == group.alive; }, what);
  if (group.round == round) group = {.alive = group.alive, .round = round + 1};
}

void Threads::meet_warp(std::string_view instruction, void* own,
                        const std::function<void(const Brought&)>& together) {
  Meeting& meeting = warps_[running_ / warp_size];
  if (meeting.arrived > 0 && meeting.instruction != instruction)
    throw Error("lanes of one warp are at {} and at {}", meeting.instruction, instruction);
  meeting.instruction = instruction;
  meeting.brought[running_ % warp_size] = own;
  if (++meeting.arrived < warp_size)
    return wait_until([&meeting, round = meeting.round] { return meeting.round != round; }, instruction);
  together(meeting.brought);
  meeting.arrived = 0;
  ++meeting.round;
}

void Threads::report_deadlock() const {
  std::string waits;
  std::string_view last;
  for (std::size_t number = 0; number < threads_.size(); ++number) {
    const Thread& thread = threads_[number];
    if (thread.fiber && std::exchange(last, thread.waits_for) != thread.waits_for)
      waits += fmt::format("; thread {} waits at {}", number, thread.waits_for);
  }
  throw Error("deadlock{}", waits);
}

}  // namespace kprof::gen
