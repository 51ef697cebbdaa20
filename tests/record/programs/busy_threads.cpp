// busy_threads THREADS ROUNDS MICROSECONDS [wild]: each thread runs ROUNDS ops on the fake GPU, with a pause
// after each. An op's argument is its round. The file "progress" counts the ops that each thread has ended.
// A wild run also captures graphs, loads modules, marks steps and forks, and exits while its threads are
// busy.

#include <fcntl.h>
#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "tests/record/fake/fake_driver.h"
#include "tests/record/made_up_cubin.h"

namespace {

std::atomic<std::uint32_t> last_correlation = 0;

template <typename Body>
void call(const char* function, Body body, std::uint64_t parameter = 0) {
  const std::array<std::uint64_t, 2> parameters{parameter, parameter};
  const std::uint32_t correlation = last_correlation.fetch_add(1, std::memory_order_relaxed) + 1;
  fake_call(function, false, correlation, 0, parameters.data());
  body(correlation);
  fake_call(function, true, correlation, 0, parameters.data());
}

void call(const char* function) {
  call(function, [](std::uint32_t /*correlation*/) {}, 7);
}

void run_kernel(std::uint32_t correlation, std::uint64_t node = 0) {
  const std::uint64_t now =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const fake::Work work{.start = now,
                        .end = now + 5000,
                        .node = node,
                        .correlation = correlation,
                        .graph = node == 0 ? 0U : 1U};
  fake_kernel(&work, "kernel");
}

void run_op(int round) {
  nvtxRangePushA(fmt::format(R"({{"kprof":1,"op":"my::op","args":[{}]}})", round).c_str());
  call("cuLaunchKernel", [](std::uint32_t correlation) { run_kernel(correlation); });
  nvtxRangePop();
}

void run_graph(std::uint64_t node) {
  call("cuStreamBeginCapture_v2");
  call("cuLaunchKernel", [&](std::uint32_t /*correlation*/) { fake_node(fake::created, node, 0, 0); });
  call("cuStreamEndCapture");
  call(
      "cuGraphInstantiateWithFlags",
      [&](std::uint32_t /*correlation*/) { fake_node(fake::cloned, node + 1, node, 0); },
      reinterpret_cast<std::uintptr_t>(&node));
  call("cuGraphLaunch", [&](std::uint32_t correlation) { run_kernel(correlation, node + 1); }, node);
  call("cuGraphExecDestroy", [](std::uint32_t /*correlation*/) {}, node);
}

void do_something_else(int thread, int round) {
  static std::atomic<nvtxRangeId_t> handed_on = 0;
  nvtxDomainHandle_t domain = nvtxDomainCreateA(fmt::format("domain {}", round % 7).c_str());
  std::string cubin = kprof::record::made_up_cubin("kernel", kprof::record::hmma, 90);
  switch ((thread + round) % 6) {
    case 0: run_graph(2 * (1 + round + (std::uint64_t{1} << 32) * thread)); break;
    case 1: fake_module(cubin.data(), cubin.size()); break;
    case 2:
      call(round % 60 < 54 ? "cuStreamSynchronize" : "cuCtxDestroy_v2");
      call("cuEventRecord");
      break;
    case 3: nvtxRangeEnd(handed_on.exchange(nvtxRangeStartA("handed on"), std::memory_order_relaxed)); break;
    case 4: call(round % 24 < 18 ? "cuProfilerStart" : "cuProfilerStop"); break;
    default: nvtxDomainMarkEx(domain, nullptr);
  }
  if (thread != 0) return;
  nvtxRangePushA(fmt::format("step {}", round / 10).c_str());
  nvtxRangePop();
}

/// The child would hang on any lock that another thread held at the fork.
bool fork_a_helper() {
  const pid_t child = fork();
  if (child == 0) {
    nvtxDomainMarkEx(nvtxDomainCreateA("child"), nullptr);
    _exit(0);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::atomic<std::int64_t>* shared_counters(int count) {
  const int file = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0600);
  const std::size_t bytes = count * sizeof(std::int64_t);
  if (ftruncate(file, static_cast<off_t>(bytes)) != 0) std::abort();
  return static_cast<std::atomic<std::int64_t>*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const int rounds = std::stoi(words.at(2));
  const std::chrono::microseconds pause(std::stoi(words.at(3)));
  const bool is_wild = words.back() == "wild";
  std::vector<std::thread> threads(std::stoi(words.at(1)));
  std::atomic<std::int64_t>* const progress = shared_counters(static_cast<int>(threads.size()));

  fake_inject();
  fake_device(0, 9);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::thread([=] {
      for (int round = 0; round < rounds || (is_wild && thread > 0); ++round) {
        run_op(round);
        progress[thread].store(round + 1, std::memory_order_relaxed);
        if (is_wild) do_something_else(thread, round);
        std::this_thread::sleep_for(pause);
      }
    });
  }
  while (progress[0] == 0) std::this_thread::yield();  // a child from before any work would be recorded
  for (int i = 0; is_wild && i < 20; ++i) {
    if (!fork_a_helper()) std::abort();
  }
  for (std::thread& thread : threads) is_wild && &thread != threads.data() ? thread.detach() : thread.join();
  std::puts("went on");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
