#pragma once

#include "gen/run/host_device.h"
#include "tests/gen/ptx/launch.h"

namespace kprof::gen {

/// What NVRTC makes of a CUDA kernel, through the cache.
std::string ptx_of(const Kernel& kernel);

/// The buffers of one call of a kernel, with the scratch ones, as the only memory that its launches may use.
std::vector<ptx::Region> regions_of(const Kernel& kernel, std::span<void* const> buffers);

/// Runs a CUDA kernel from its PTX. A wrong access, a deadlock or an unknown instruction throws Error.
class PtxDevice : public HostDevice {
 public:
  PtxDevice() : HostDevice({}) {}

  Runner load(const Kernel& kernel) override;

  /// So few that a persistent block takes several tiles of even a small problem.
  int multiprocessors = 4;
};

}  // namespace kprof::gen
