#pragma once

#include <optional>
#include <string_view>

#include "core/architecture.h"
#include "ops/devices/peaks.h"

namespace kprof {

/// What a program can make use of on a GPU.
struct DeviceFeatures {
  bool has_bf16 = false;  ///< In hardware. Like `has_tf32`, false if that is unknown.
  bool has_tf32 = false;
  /// How many times as fast its matrix work is in 16 bits as in f32. Without peaks, it is the most that
  /// tensor cores give.
  double tensor_core_speedup = 1;
  bool runs_triton = true;  ///< Like `has_cudnn`, true unless it is known not to.
  bool has_cudnn = true;
};

/// Goes by the device's peaks, or else by its architecture. Where a trace has neither, one of its kernels may
/// still imply tensor cores: see KernelTraits.
DeviceFeatures features_of(std::string_view name, Architecture architecture,
                           const std::optional<DevicePeaks>& known, bool kernels_imply_tensor_cores = false);

}  // namespace kprof
