#include "ops/devices/peaks.h"

#include <algorithm>
#include <span>

#include "core/settings_file.h"
#include "core/text.h"

namespace kprof {
namespace {

// Of a card's nominal memory. The driver and error correction keep some of it.
constexpr double least_memory_share = 0.85;
constexpr double most_memory_share = 1.08;

/// What a trace says of a device's hardware. What it leaves out is zero or empty.
struct Hardware {
  std::string architecture;
  double multiprocessors = 0;
  double memory_gib = 0;
};

/// Nothing that both sides state speaks against it. More memory does not: cards are fitted with more.
bool could_be(const Hardware& device, const DeviceModel& model) {
  return (device.architecture.empty() || model.architecture.empty() ||
          device.architecture == model.architecture) &&
         (device.multiprocessors == 0 || model.multiprocessors == 0 ||
          device.multiprocessors == model.multiprocessors) &&
         (device.memory_gib == 0 || device.memory_gib >= least_memory_share * model.memory_gib);
}

/// Both sides state everything, and agree.
bool is_built_like(const Hardware& device, const DeviceModel& model) {
  return !model.architecture.empty() && device.architecture == model.architecture &&
         model.multiprocessors > 0 && device.multiprocessors == model.multiprocessors &&
         device.memory_gib > least_memory_share * model.memory_gib &&
         device.memory_gib < most_memory_share * model.memory_gib;
}

/// The models listed under `key` that the device could be. Its memory picks the largest that it reaches.
std::vector<const DeviceModel*> variants_of(std::string_view key, const Hardware& device) {
  std::vector<const DeviceModel*> variants;
  double largest = 0;
  for (const DeviceModel& model : listed_models()) {
    if (model.key != key || !could_be(device, model)) continue;
    variants.push_back(&model);
    largest = std::max(largest, model.memory_gib);
  }
  if (device.memory_gib > 0)
    std::erase_if(variants, [&](const DeviceModel* model) { return model->memory_gib < largest; });
  return variants;
}

const DeviceModel* find_key(std::span<const DeviceModel> models, std::string_view key) {
  const auto found = std::ranges::find(models, key, &DeviceModel::key);
  return found == models.end() ? nullptr : &*found;
}

bool has_main_figures(const Peaks& peaks) { return peaks.fp32 > 0 && peaks.memory > 0; }

Peaks overlaid(Peaks peaks, const Peaks& changes) {
  for (const auto& [key, figure] : peak_figures) {
    if (changes.*figure > 0) peaks.*figure = changes.*figure;
  }
  return peaks;
}

void update(DeviceModel& model, const DeviceModel& changes) {
  model.peaks = overlaid(model.peaks, changes.peaks);
  if (!changes.architecture.empty()) model.architecture = changes.architecture;
  if (changes.multiprocessors > 0) model.multiprocessors = changes.multiprocessors;
  if (changes.memory_gib > 0) model.memory_gib = changes.memory_gib;
}

/// The listed figures of that name, if only one set fits the device, and the user's on top of them.
std::optional<Peaks> peaks_by_name(std::string_view key, const Hardware& device,
                                   std::span<const DeviceModel> own) {
  const auto variants = variants_of(key, device);
  const auto is_like_first = [&](const DeviceModel* model) { return model->peaks == variants[0]->peaks; };
  Peaks peaks =
      !variants.empty() && std::ranges::all_of(variants, is_like_first) ? variants[0]->peaks : Peaks();
  if (const DeviceModel* changes = find_key(own, key)) {
    const bool is_partition = device.multiprocessors > 0 && device.multiprocessors < changes->multiprocessors;
    if (!is_partition) peaks = overlaid(peaks, changes->peaks);
  }
  return has_main_figures(peaks) ? std::optional(peaks) : std::nullopt;
}

/// The peaks of the `models` that the device is built like. Nothing unless they all have the same.
std::optional<DevicePeaks> common_peaks(std::span<const DeviceModel> models, const Hardware& device,
                                        std::span<const DeviceModel> own) {
  std::optional<DevicePeaks> common;
  for (const DeviceModel& model : models) {
    if (!is_built_like(device, model)) continue;
    const std::optional<Peaks> peaks = peaks_by_name(model.key, device, own);
    if (!peaks || (common && common->peaks != *peaks)) return std::nullopt;
    if (!common) common = DevicePeaks{*peaks, "those of the " + model.name};
  }
  return common;
}

/// As in "a10-24q": the memory in GiB, and a letter for the licence.
bool ends_in_vgpu_profile(std::string_view key) {
  const std::size_t dash = key.rfind('-');
  if (dash == std::string_view::npos || !contains("abcq", key.substr(key.size() - 1))) return false;
  const std::string_view size = key.substr(dash + 1, key.size() - dash - 2);
  return !size.empty() && std::ranges::all_of(size, is_digit);
}

}  // namespace

NameKind kind_of_name(std::string_view name) {
  const std::string key = device_key(name);
  if (key.empty() || key == device_key(unnamed_device) || key == "radeongraphics") return NameKind::anonymous;
  if (contains(to_lower(name), " mig ")) return NameKind::mig_slice;
  if (key.starts_with("grid") || ends_in_vgpu_profile(key)) return NameKind::virtual_gpu;
  if (contains(key, "laptop") || contains(key, "max-qdesign")) return NameKind::laptop;
  return NameKind::model;
}

std::string device_key(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  std::string_view model = lower;
  for (const std::string_view brand : {"nvidia ", "amd ", "tesla "}) consume_prefix(model, brand);
  std::string key(model);
  std::erase_if(key, is_space);
  return key;
}

void PeakTable::add(std::string_view text, std::string_view source) {
  for (const DeviceModel& model : parse_peak_file(text, source)) {
    if (const auto earlier = std::ranges::find(own_, model.key, &DeviceModel::key); earlier != own_.end()) {
      update(*earlier, model);
    } else if (has_main_figures(model.peaks) || find_key(listed_models(), model.key)) {
      own_.push_back(model);
    } else {
      throw mistake_at(
          source, model.line,
          fmt::format("\"{}\" is a new device, so it needs at least fp32 and memory", model.name));
    }
  }
}

std::optional<DevicePeaks> PeakTable::find(std::string_view name, Architecture architecture,
                                           const DeviceResources& resources) const {
  const std::string key = device_key(name);
  const Hardware device{name_of(architecture), static_cast<double>(resources.multiprocessors),
                        static_cast<double>(resources.memory_bytes) / (1 << 30)};
  if (const auto peaks = peaks_by_name(key, device, own_)) return DevicePeaks{*peaks};
  if (auto peaks = common_peaks(own_, device, own_)) return peaks;

  const NameKind kind = kind_of_name(name);
  if (kind == NameKind::anonymous) return common_peaks(listed_models(), device, own_);
  // A part of a card may report the whole card's bandwidth.
  if (kind == NameKind::mig_slice || kind == NameKind::virtual_gpu || find_key(listed_models(), key))
    return std::nullopt;
  if (const auto peaks = peaks_from_clock(name, architecture, resources))
    return DevicePeaks{*peaks, "worked out from its clock and bandwidth"};
  return std::nullopt;
}

std::string_view why_no_peaks(std::string_view name) {
  switch (kind_of_name(name)) {
    case NameKind::anonymous: return "the trace does not tell which model it is";
    case NameKind::mig_slice: return "it is a slice of a card";
    case NameKind::virtual_gpu: return "it is a virtual GPU, which shares a card";
    case NameKind::laptop: return "its clock depends on the laptop";
    case NameKind::model: break;
  }
  return find_key(listed_models(), device_key(name))
             ? "its size does not show it to be one whole card of a listed variant"
             : "it is not listed";
}

}  // namespace kprof
