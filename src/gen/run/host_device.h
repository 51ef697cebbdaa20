#pragma once

#include <filesystem>

#include "gen/run/device.h"

namespace kprof::gen {

/// This machine's CPU.
class HostDevice : public Device {
 public:
  explicit HostDevice(const Target& target) : target_(target) {}

  DeviceFacts facts() override;
  Memory allocate(std::int64_t bytes) override;
  void copy(void* target, const void* source, std::int64_t bytes) override;
  void fill(void* target, std::byte value, std::int64_t bytes) override;
  Runner load(const Kernel& kernel) override;
  Work copier(void* target, const void* source, std::int64_t bytes) override;
  std::function<double()> stopwatch(const Work& work) override;

 private:
  Target target_;
};

std::filesystem::path compile_for_cpu(const Kernel& kernel);

/// What this process can still allocate, within its control group's limit.
std::int64_t free_host_bytes();

}  // namespace kprof::gen
