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

Threads::Threads(int count, bool reverses_warps)
    : threads_(count), warps_(count / warp_size), reverses_warps_(reverses_warps) {
  for (Thread& thread : threads_) thread.stack = context::protected_fixedsize_stack(stack_bytes).allocate();
}

Threads::~Threads() {
  for (Thread& thread : threads_) {
    thread.fiber = {};
    context::protected_fixedsize_stack(stack_bytes).deallocate(thread.stack);
  }
}

void Threads::run(const std::function<void()>& body, int& current) {
  alive_ = static_cast<int>(threads_.size());
  for (Thread& thread : threads_) {
    thread.fiber =
        context::fiber(std::allocator_arg, LentStack{thread.stack}, [&](context::fiber&& scheduler) {
          thread.scheduler = std::move(scheduler);
          try {
            body();
          } catch (const std::exception&) {
            failure_ = std::current_exception();
          }
          --alive_;
          return std::move(thread.scheduler);
        });
  }
  const int warps = static_cast<int>(warps_.size());
  while (alive_ > 0) {
    bool has_moved = false;
    for (int i = 0; i < warps; ++i) {
      while (run_warp(reverses_warps_ ? warps - 1 - i : i, current)) has_moved = true;
    }
    if (has_moved) continue;
    if (deferred_.empty()) report_deadlock();
    deferred_.front()();
    deferred_.pop_front();
  }
  deferred_.clear();
}

bool Threads::run_warp(int warp, int& current) {
  bool has_moved = false;
  for (int number = warp * warp_size; number < (warp + 1) * warp_size; ++number) {
    Thread& thread = threads_[number];
    if (!thread.fiber || (thread.is_ready && !(*thread.is_ready)())) continue;
    current = running_ = number;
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

void Threads::meet_block() {
  ++block_.arrived;
  const int round = block_.round;
  wait_until([this, round] { return block_.round != round || block_.arrived == alive_; },
             "the block's barrier");
  if (block_.round == round) block_ = {.round = round + 1};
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
