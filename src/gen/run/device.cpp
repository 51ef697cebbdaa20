#include "gen/run/device.h"

#include "core/error.h"
#include "gen/run/compilers.h"
#include "gen/run/host_device.h"

namespace kprof::gen {

std::unique_ptr<Device> open_device(const Target& target) {
  if (!target.is_gpu()) {
    if (!runs_here(target)) throw Error("this CPU cannot run code for {}", target.name());
    return std::make_unique<HostDevice>(target);
  }
  std::unique_ptr<Device> gpu = open_gpu();
  const auto [name, own, free_bytes, cache_bytes] = gpu->facts();
  if (own.sm != target.sm)
    throw Error("{} is {}, and cannot run code for {}", name, own.name(), target.name());
  return gpu;
}

void compile(const Kernel& kernel) {
  if (kernel.target.is_gpu()) {
    cached_cubin(kernel.source(), kernel.target);
  } else {
    compile_for_cpu(kernel);
  }
}

std::vector<void*> buffer_addresses(const Kernel& kernel, std::span<void* const> arguments,
                                    std::byte* workspace) {
  std::vector<void*> addresses(arguments.begin(), arguments.end());
  while (addresses.size() < kernel.lowered.buffers.size())
    addresses.push_back(workspace + kernel.workspace_offset(addresses.size()));
  return addresses;
}

}  // namespace kprof::gen
