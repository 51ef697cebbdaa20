#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/trace.h"

// Which of Nsight Compute's metrics kprof reads, and what follows from them.

namespace kprof::ncu {

enum class Quantity : std::uint8_t { number, time, frequency, bytes };

struct Metric {
  std::string name;  ///< One for all its spellings.
  Quantity quantity = Quantity::number;
  bool is_whole = false;  ///< In its base unit.

  bool is_of_device() const { return name.starts_with("device__attribute_"); }
};

inline constexpr std::string_view device_name_metric = "device__attribute_display_name";

/// From a metric's name or its label. Nothing if it is of no use.
std::optional<Metric> metric_named(std::string_view name);

/// What turns a value in this unit into nanoseconds, cycles a nanosecond or bytes. Nothing if the unit is
/// unknown, or is of another quantity.
std::optional<double> scale_of(std::string_view unit, Quantity quantity);

/// The values of one kernel, or of one device. The metrics outlive it.
class Values {
 public:
  void set(const Metric& metric, double value);

  std::optional<Nanoseconds> duration() const;
  Measurement measurement(Architecture architecture) const;
  bool leaves_tensor_pipe_idle() const;
  void describe(Geometry& geometry) const;
  DeviceResources resources() const;

 private:
  std::optional<double> operator[](std::string_view name) const;
  std::optional<double> instructions(std::string_view opcode) const;
  std::optional<double> flops_of_type(char type, std::string_view width = "") const;
  std::optional<double> scalar_flops(Architecture architecture) const;
  std::optional<double> tensor_flops(std::string_view family) const;
  std::optional<double> matrix_instructions(Architecture architecture) const;
  std::optional<double> dram_bytes() const;

  std::vector<std::pair<const Metric*, double>> values_;
};

}  // namespace kprof::ncu
