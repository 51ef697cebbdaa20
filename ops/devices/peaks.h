#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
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

/// Each figure, with its key in a peaks file.
inline constexpr auto peak_figures = std::to_array<std::pair<std::string_view, double Peaks::*>>({
    {"fp64", &Peaks::fp64},
    {"fp32", &Peaks::fp32},
    {"fp64_tensor", &Peaks::fp64_tensor},
    {"fp32_tensor", &Peaks::fp32_tensor},
    {"tf32", &Peaks::tf32},
    {"fp16", &Peaks::fp16},
    {"bf16", &Peaks::bf16},
    {"fp8", &Peaks::fp8},
    {"int8", &Peaks::int8},
    {"fp4", &Peaks::fp4},
    {"memory", &Peaks::memory},
});

inline constexpr std::string_view unnamed_device = "unnamed GPU";

/// What a device's name tells, whether or not it is listed.
enum class NameKind : std::uint8_t {
  model,
  laptop,     ///< Its maker chooses the clock.
  anonymous,  ///< The driver did not know the model.
  mig_slice,
  virtual_gpu,
};

NameKind kind_of_name(std::string_view name);

/// Equal for all spellings of one name. Drivers differ in case, in spaces and in putting the vendor first.
std::string device_key(std::string_view name);

/// What a peaks file says under one name. What it leaves out is zero or empty.
struct DeviceModel {
  std::string name;
  std::string key;  ///< The name's `device_key`.
  std::string architecture;
  double multiprocessors = 0;
  double memory_gib = 0;
  Peaks peaks;
  int line = 0;
};

struct DevicePeaks {
  Peaks peaks;
  std::string basis;  ///< For people. Empty if the device is listed under its own name.
};

/// The peaks of known devices, built in and from users' files.
class PeakTable {
 public:
  /// Adds the devices of a file in the format of docs/roofline.md. A device that is already known keeps the
  /// figures that the file does not set. Throws FileError, naming `source` and the line.
  void add(std::string_view text, std::string_view source);

  /// Nothing for a part of a card, or where the peaks could only be guessed. docs/roofline.md has the rules.
  std::optional<DevicePeaks> find(std::string_view name, Architecture architecture,
                                  const DeviceResources& resources) const;

 private:
  std::vector<DeviceModel> own_;  // from users' files, one for each key
};

/// Why `PeakTable::find` found nothing for a device of this name, as a clause.
std::string_view why_no_peaks(std::string_view name);

/// Peaks from the multiprocessors, clock and bandwidth that a device reports. Nothing if one is missing, or
/// if its name and architecture leave open what a multiprocessor does in a clock.
std::optional<Peaks> peaks_from_clock(std::string_view name, Architecture architecture,
                                      const DeviceResources& resources);

/// One model for each name of each section. Throws FileError, naming `source` and the line.
std::vector<DeviceModel> parse_peak_file(std::string_view text, std::string_view source);

/// Those of known.peaks. A name that is sold in several sizes comes once for each.
std::span<const DeviceModel> listed_models();

}  // namespace kprof
