#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/architecture.h"
#include "core/device_resources.h"

namespace kprof {

/// The most that a device can do: dense TFLOP/s (or TOP/s) for each type, and GB/s. Zero where it has no such
/// unit, or where the figure is unknown.
struct Peaks {
  // Without tensor cores.
  double fp64 = 0;
  double fp32 = 0;
  // With them.
  double fp64_tensor = 0;
  double fp32_tensor = 0;
  double tf32 = 0;
  double fp16 = 0;
  double bf16 = 0;
  double fp8 = 0;
  double int8 = 0;
  double fp4 = 0;

  double memory = 0;

  bool operator==(const Peaks&) const = default;
};

struct DevicePeaks {
  Peaks peaks;
  std::string basis;  ///< For people. Empty if the device is listed under its own name.
};

/// The peaks of known devices, built in and from users' files.
class PeakTable {
 public:
  PeakTable();

  /// Adds the devices of a file in the format of docs/roofline.md. A device that is already known keeps the
  /// figures that the file does not set. Throws FileError, naming `source` and the line.
  void add(std::string_view text, std::string_view source);

  /// By name; else from a listed device that is built alike; else from the device's own clock and bandwidth.
  std::optional<DevicePeaks> find(std::string_view name, Architecture architecture,
                                  const DeviceResources& resources) const;

 private:
  struct Entry {
    std::string name;
    std::string architecture;
    double multiprocessors = 0;
    double memory_gib = 0;
    Peaks peaks;
  };

  const Entry* find_by_name(std::string_view name) const;
  const Entry* find_alike(Architecture architecture, const DeviceResources& resources) const;

  std::vector<Entry> entries_;  // later ones win
};

}  // namespace kprof
