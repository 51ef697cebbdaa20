#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "gen/kernel.h"

namespace kprof::gen {

/// Aligned to 256 bytes. It must not outlive its device.
using Memory = std::shared_ptr<std::byte>;

/// Starts something on a device. It may return before that is done.
using Work = std::function<void()>;

/// Takes a kernel's arguments, prepares what can be done once, and returns one run on those arguments.
using Runner = std::function<Work(std::span<void* const> arguments)>;

struct DeviceFacts {
  std::string name;
  Target target;
  std::int64_t free_bytes = 0;
  std::int64_t cache_bytes = 0;  ///< Of the last level.
};

/// Where kernels run. Its functions throw Error.
class Device {
 public:
  Device() = default;
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  virtual DeviceFacts facts() = 0;
  virtual Memory allocate(std::int64_t bytes) = 0;
  /// Either side can be the host's memory. It follows all work so far, and is done on return.
  virtual void copy(void* target, const void* source, std::int64_t bytes) = 0;
  virtual void fill(void* target, std::byte value, std::int64_t bytes) = 0;

  /// Compiles the kernel, unless the cache has it.
  virtual Runner load(const Kernel& kernel) = 0;

  /// The quickest plain copy within the device.
  virtual Work copier(void* target, const void* source, std::int64_t bytes) = 0;

  /// A function that does `work` and returns its nanoseconds.
  virtual std::function<double()> stopwatch(const Work& work) = 0;

  /// A CUDA stream, for vendor libraries.
  virtual void* stream() { return nullptr; }
};

/// This machine's CPU, or the first visible GPU. Throws Error if that cannot run the target's code.
std::unique_ptr<Device> open_device(const Target& target);

/// The first visible GPU, with the best target for it.
std::unique_ptr<Device> open_gpu();

/// Puts a kernel in the cache. It starts no threads and touches no device, so the process can still fork.
void compile(const Kernel& kernel);

/// The address of each of a kernel's buffers.
std::vector<void*> buffer_addresses(const Kernel& kernel, std::span<void* const> arguments,
                                    std::byte* workspace);

}  // namespace kprof::gen
