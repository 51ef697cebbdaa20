#pragma once

#include <filesystem>
#include <optional>

#include "gen/run/device.h"
#include "os/files.h"

namespace kprof::bench {

/// The file whose `flock` stands for the first visible GPU. Empty if there is no cache folder to hold it.
std::filesystem::path gpu_lock_file();

/// While it lasts, no other `kprof bench` with the same cache folder runs anything on the GPU. So several can
/// compile and check at once, and still time undisturbed. Turns nest, and on a CPU they do nothing.
class GpuTurn {
 public:
  /// Waits for as long as it takes, which is never taken for a hang.
  explicit GpuTurn(gen::Device& device);
  ~GpuTurn();
  GpuTurn(const GpuTurn&) = delete;
  GpuTurn& operator=(const GpuTurn&) = delete;

 private:
  std::optional<Descriptor> lock_;
};

}  // namespace kprof::bench
