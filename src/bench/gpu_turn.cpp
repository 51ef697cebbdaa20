#include "bench/gpu_turn.h"

#include <sys/file.h>

#include <array>

#include "bench/worker.h"
#include "os/code_cache.h"
#include "os/environment.h"

namespace kprof::bench {
namespace {

bool has_turn = false;

}  // namespace

std::filesystem::path gpu_lock_file() {
  const std::filesystem::path folder = try_code_folder("locks");
  if (folder.empty() || access(folder.c_str(), W_OK) != 0) return {};
  std::array<char, 256> host{};  // machines may share a home
  gethostname(host.data(), host.size() - 1);
  const std::vector<std::string> visible = split_list(environment_value("CUDA_VISIBLE_DEVICES"), ",");
  return folder / fingerprint(fmt::format("{} {}", host.data(), visible.empty() ? "0" : visible.front()));
}

GpuTurn::GpuTurn(gen::Device& device) {
  if (has_turn || !device.stream()) return;
  const std::filesystem::path file = gpu_lock_file();
  if (file.empty()) return;
  lock_.emplace(file, O_RDWR | O_CREAT);
  Worker::off_the_clock([&] { flock(lock_->number(), LOCK_EX); });
  has_turn = true;
}

GpuTurn::~GpuTurn() {
  if (!lock_) return;
  flock(lock_->number(), LOCK_UN);  // closing is not enough if a library has forked
  has_turn = false;
}

}  // namespace kprof::bench
