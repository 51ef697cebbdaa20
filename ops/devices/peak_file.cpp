#include "core/settings_file.h"
#include "core/text.h"
#include "ops/devices/peaks.h"

namespace kprof {
namespace {

/// Zero if the section does not set it.
double positive_number(const Section& section, std::string_view key, std::string_view source) {
  const Setting* setting = section.find(key);
  if (!setting) return 0;
  const auto number = parse_number<double>(setting->value);
  if (number && *number >= 1e-6 && *number <= 1e9) return *number;
  throw mistake_at(source, setting->line,
                   fmt::format("{} must be a positive number such as 989.5, without a unit, not \"{}\"", key,
                               setting->value));
}

}  // namespace

std::vector<DeviceModel> parse_peak_file(std::string_view text, std::string_view source) {
  std::string keys;
  for (const auto& [key, figure] : peak_figures) keys.append(key).append(" ");
  std::vector<DeviceModel> models;
  for (const Section& section :
       parse_settings(text, source, keys + "architecture multiprocessors memory_gib origin")) {
    DeviceModel model{.line = section.line};
    for (const auto& [key, figure] : peak_figures)
      model.peaks.*figure = positive_number(section, key, source);
    if (const Setting* setting = section.find("architecture")) model.architecture = to_lower(setting->value);
    model.multiprocessors = positive_number(section, "multiprocessors", source);
    model.memory_gib = positive_number(section, "memory_gib", source);
    for (const std::string& name : section.names) {
      model.name = name;
      model.key = device_key(name);
      models.push_back(model);
    }
  }
  return models;
}

std::span<const DeviceModel> listed_models() {
  static const std::vector<DeviceModel> models = parse_peak_file(
#include "devices/known.peaks.inc"
      , "known.peaks");
  return models;
}

}  // namespace kprof
