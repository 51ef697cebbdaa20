#include "ops/devices/features.h"

#include <algorithm>

#include "core/text.h"

namespace kprof {
namespace {

constexpr int volta = 7;   // brought tensor cores, and is the first that Triton supports
constexpr int ampere = 8;  // brought bf16 and TF32
constexpr double greatest_speedup = 16;
constexpr double least_tf32_speedup = 1.5;  // some cards have TF32 at the rate of f32

}  // namespace

DeviceFeatures features_of(std::string_view name, Architecture architecture,
                           const std::optional<DevicePeaks>& known, bool kernels_imply_tensor_cores) {
  const int generation = architecture.vendor == Vendor::nvidia ? architecture.major : 0;
  const bool is_before_volta = generation > 0 && generation < volta;
  DeviceFeatures features{
      .has_bf16 = generation >= ampere,
      .has_tf32 = generation >= ampere,
      .tensor_core_speedup = generation > 0 || kernels_imply_tensor_cores ? greatest_speedup : 1,
      .runs_triton = !is_before_volta,
      .has_cudnn = architecture.vendor != Vendor::amd,
  };
  if (known) {
    const Peaks& peaks = known->peaks;
    features.has_bf16 = peaks.bf16 > peaks.fp32;
    features.has_tf32 = peaks.tf32 > least_tf32_speedup * peaks.fp32;
    features.tensor_core_speedup = std::max(peaks.fp16, peaks.bf16) / peaks.fp32;
  }
  // The GTX 16 series is Turing without the tensor cores.
  if (is_before_volta || contains(name, "GTX")) features.tensor_core_speedup = 1;
  return features;
}

}  // namespace kprof
