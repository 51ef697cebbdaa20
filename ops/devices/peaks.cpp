#include "ops/devices/peaks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/settings_file.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr auto figures = std::to_array<std::pair<std::string_view, double Peaks::*>>({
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

double positive_number(const Setting& setting, std::string_view source) {
  const auto number = parse_number<double>(setting.value);
  if (number && *number >= 1e-6 && *number <= 1e9) return *number;
  throw mistake_at(source, setting.line,
                   fmt::format("{} must be a positive number such as 989.5, without a unit, not \"{}\"",
                               setting.key, setting.value));
}

/// Drivers differ in whether they put the vendor first.
bool is_same_device(std::string_view a, std::string_view b) {
  const auto model = [](std::string_view name) {
    constexpr std::string_view vendor = "nvidia ";
    name = trim(name);
    return equal_ignoring_case(name.substr(0, vendor.size()), vendor) ? name.substr(vendor.size()) : name;
  };
  return equal_ignoring_case(model(a), model(b));
}

/// FLOPs per clock of one multiprocessor. GeForce cards sum in f32 at half the tensor rate of their kin.
std::optional<Peaks> per_clock(Architecture architecture, bool is_geforce) {
  const double tensor = is_geforce ? 512 : 1024;
  switch (architecture.vendor == Vendor::nvidia ? 10 * architecture.major + architecture.minor : 0) {
    case 60: return Peaks{.fp64 = 64, .fp32 = 128, .fp16 = 256};
    case 61: return Peaks{.fp64 = 8, .fp32 = 256};
    case 70: return Peaks{.fp64 = 64, .fp32 = 128, .fp16 = 1024};
    case 75: return Peaks{.fp64 = 4, .fp32 = 128, .fp16 = tensor, .int8 = 2048};
    case 80:
      return Peaks{.fp64 = 64,
                   .fp32 = 128,
                   .fp64_tensor = 128,
                   .tf32 = 1024,
                   .fp16 = 2048,
                   .bf16 = 2048,
                   .int8 = 4096};
    case 86:
      return Peaks{.fp64 = 4, .fp32 = 256, .tf32 = tensor / 2, .fp16 = tensor, .bf16 = tensor, .int8 = 2048};
    case 89:
    case 120:
      return Peaks{.fp64 = 4,
                   .fp32 = 256,
                   .tf32 = tensor / 2,
                   .fp16 = tensor,
                   .bf16 = tensor,
                   .fp8 = 2 * tensor,
                   .int8 = 2048};
    case 90:
      return Peaks{.fp64 = 128,
                   .fp32 = 256,
                   .fp64_tensor = 256,
                   .tf32 = 2048,
                   .fp16 = 4096,
                   .bf16 = 4096,
                   .fp8 = 8192,
                   .int8 = 8192};
    case 100:
    case 103:
      return Peaks{.fp64 = 128,
                   .fp32 = 256,
                   .tf32 = 4096,
                   .fp16 = 8192,
                   .bf16 = 8192,
                   .fp8 = 16384,
                   .int8 = 16384,
                   .fp4 = 32768};
    default: return std::nullopt;
  }
}

}  // namespace

PeakTable::PeakTable() {
  add(
#include "devices/known.peaks.inc"
      , "known.peaks");
}

void PeakTable::add(std::string_view text, std::string_view source) {
  std::string keys;
  for (const auto& [key, figure] : figures) keys.append(key).append(" ");
  for (const Section& section :
       parse_settings(text, source, keys + "architecture multiprocessors memory_gib origin")) {
    for (const std::string& name : section.names) {
      const Entry* known = find_by_name(name);
      Entry entry = known ? *known : Entry();
      entry.name = name;
      for (const auto& [key, figure] : figures) {
        if (const Setting* setting = section.find(key))
          entry.peaks.*figure = positive_number(*setting, source);
      }
      if (const Setting* setting = section.find("architecture"))
        entry.architecture = to_lower(setting->value);
      if (const Setting* setting = section.find("multiprocessors"))
        entry.multiprocessors = positive_number(*setting, source);
      if (const Setting* setting = section.find("memory_gib"))
        entry.memory_gib = positive_number(*setting, source);
      if (entry.peaks.fp32 == 0 || entry.peaks.memory == 0) {
        throw mistake_at(source, section.line,
                         fmt::format("\"{}\" is a new device, so it needs at least fp32 and memory", name));
      }
      if (known) entries_.erase(entries_.begin() + (known - entries_.data()));
      entries_.push_back(std::move(entry));
    }
  }
}

const PeakTable::Entry* PeakTable::find_by_name(std::string_view name) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return is_same_device(entry.name, name); });
  return found == entries_.end() ? nullptr : &*found;
}

/// Null unless all that have the same architecture, multiprocessors and memory also have the same peaks.
const PeakTable::Entry* PeakTable::find_alike(Architecture architecture,
                                              const DeviceResources& resources) const {
  const double memory_gib = static_cast<double>(resources.memory_bytes) / (1 << 30);
  const Entry* alike = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.architecture.empty() || entry.architecture != name_of(architecture) ||
        entry.multiprocessors != static_cast<double>(resources.multiprocessors) ||
        std::abs(entry.memory_gib - memory_gib) >= 0.08 * entry.memory_gib) {
      continue;
    }
    if (alike && alike->peaks != entry.peaks) return nullptr;
    if (!alike) alike = &entry;
  }
  return alike;
}

std::optional<DevicePeaks> PeakTable::find(std::string_view name, Architecture architecture,
                                           const DeviceResources& resources) const {
  if (const Entry* entry = find_by_name(name)) return DevicePeaks{entry->peaks};
  if (const Entry* entry = find_alike(architecture, resources))
    return DevicePeaks{entry->peaks, "those of the " + entry->name};

  std::optional<Peaks> peaks = per_clock(architecture, contains(name, "GeForce"));
  if (!peaks || resources.multiprocessors <= 0 || resources.clock_hz <= 0 ||
      resources.memory_bytes_per_s <= 0)
    return std::nullopt;
  const double cycles =
      static_cast<double>(resources.multiprocessors) * static_cast<double>(resources.clock_hz);
  for (const auto& [key, figure] : figures) (*peaks).*figure *= cycles / 1e12;
  peaks->memory = static_cast<double>(resources.memory_bytes_per_s) / 1e9;
  return DevicePeaks{*peaks, "worked out from its clock and bandwidth"};
}

}  // namespace kprof
