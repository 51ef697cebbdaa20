#include "core/text.h"
#include "ops/devices/peaks.h"

namespace kprof {
namespace {

/// "RTX 5090 D" and "RTX 6000D" have capped tensor cores.
bool is_export_model(std::string_view key) {
  return key.ends_with("0d") || contains(key, "0dv") || contains(key, "0dblackwell");
}

/// GeForce cards sum in f32 at half the tensor rate of the workstation cards.
std::optional<Peaks> rtx_flops_per_clock(int version, bool is_geforce) {
  const double tensor = is_geforce ? 512 : 1024;
  Peaks rates{.fp64 = 4, .fp32 = 128, .fp16 = tensor, .int8 = 2048};
  if (version == 75) return rates;
  rates.fp32 = 256;
  rates.tf32 = tensor / 2;
  rates.bf16 = tensor;
  if (version == 86) return rates;
  rates.fp8 = 2 * tensor;
  if (version == 89) return rates;
  rates.fp4 = 4096;
  if (version == 120) return rates;
  return std::nullopt;
}

/// Of one multiprocessor. Later data-centre parts are absent, since one chip is sold at several rates: an
/// L40 has half the tensor rate of an L40S, and an H20 a quarter of an H100's.
std::optional<Peaks> flops_per_clock(std::string_view key, int version) {
  if (key.starts_with("cmp") || is_export_model(key)) return std::nullopt;  // CMP: capped for mining
  if (contains(key, "rtx")) return rtx_flops_per_clock(version, contains(key, "geforce"));
  switch (version) {
    case 60: return Peaks{.fp64 = 64, .fp32 = 128, .fp16 = 256};
    case 61: return Peaks{.fp64 = 8, .fp32 = 256};
    case 70: return Peaks{.fp64 = 64, .fp32 = 128, .fp16 = 1024};
    case 80:
      return Peaks{.fp64 = 64,
                   .fp32 = 128,
                   .fp64_tensor = 128,
                   .tf32 = 1024,
                   .fp16 = 2048,
                   .bf16 = 2048,
                   .int8 = 4096};
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Peaks> peaks_from_clock(std::string_view name, Architecture architecture,
                                      const DeviceResources& resources) {
  if (architecture.vendor != Vendor::nvidia || resources.multiprocessors <= 0 || resources.clock_hz <= 0 ||
      resources.memory_bytes_per_s <= 0)
    return std::nullopt;
  auto peaks = flops_per_clock(device_key(name), 10 * architecture.major + architecture.minor);
  if (!peaks) return std::nullopt;
  const double cycles =
      static_cast<double>(resources.multiprocessors) * static_cast<double>(resources.clock_hz);
  for (const auto& [key, figure] : peak_figures) (*peaks).*figure *= cycles / 1e12;
  peaks->memory = static_cast<double>(resources.memory_bytes_per_s) / 1e9;
  return peaks;
}

}  // namespace kprof
