#include "load/in_parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

namespace kprof {
namespace {

TEST(InParallel, RunsTasksAtOnceAndFinishesThemInOrder) {
  const std::vector<std::uint64_t> memory(4, 1);
  std::latch all_started(4);
  std::vector<std::size_t> order;
  in_parallel(memory, {.jobs = 4}, [&](std::size_t i, unsigned /*threads*/, const AwaitTurn& await_turn) {
    all_started.arrive_and_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(4 - i));
    await_turn();
    order.push_back(i);
  });
  EXPECT_EQ(order, (std::vector<std::size_t>{0, 1, 2, 3}));
}

TEST(InParallel, StaysWithinTheMemoryLimitAndRunsALargerTaskAlone) {
  const std::vector<std::uint64_t> memory{1, 4, 4, 4, 1, 50, 1, 6, 6, 1};
  std::atomic<std::uint64_t> in_use = 0;
  std::size_t finished = 0;
  in_parallel(memory, {.jobs = 8, .memory_bytes = 10},
              [&](std::size_t i, unsigned /*threads*/, const AwaitTurn& await_turn) {
                EXPECT_LE(in_use += memory[i], std::max<std::uint64_t>(memory[i], 10));
                std::this_thread::sleep_for(std::chrono::milliseconds(2));
                await_turn();
                in_use -= memory[i];
                ++finished;
              });
  EXPECT_EQ(finished, memory.size());
}

TEST(InParallel, AFailureStopsTheRestAndIsThrownOn) {
  const std::vector<std::uint64_t> memory(100, 1);
  std::atomic<int> started = 0;
  const Task task = [&](std::size_t i, unsigned /*threads*/, const AwaitTurn& await_turn) {
    ++started;
    if (i == 2) throw std::range_error("task 2");
    await_turn();
  };
  EXPECT_THROW(in_parallel(memory, {.jobs = 3}, task), std::range_error);
  EXPECT_LE(started, 5);
}

}  // namespace
}  // namespace kprof
