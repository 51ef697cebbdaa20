// One thread makes the process's first NVTX domain while another is inside fork(). The child then makes one
// too.

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

int main() {
  static std::atomic<bool> is_forking = false;
  nvtxMarkA("NVTX has found the recorder");
  // Page tables to copy keep the fork going for milliseconds.
  constexpr std::size_t bytes = 256 << 20;
  auto* const memory = static_cast<volatile char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(memory), bytes, MADV_NOHUGEPAGE);
  for (std::size_t i = 0; i < bytes; i += 4096) memory[i] = 1;

  const std::jthread other([] {
    while (!is_forking) std::this_thread::yield();
    nvtxDomainCreateA("parent");
  });
  // This runs before the recorder's own handlers, and gives the other thread time to get half way.
  pthread_atfork([] { is_forking = true; }, nullptr, nullptr);
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  const pid_t child = fork();
  if (child == 0) {
    alarm(5);
    nvtxDomainCreateA("child");
    _exit(0);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}
