#include "load/file_windows.h"

namespace kprof {
namespace {

/// For a window outside steps, of which several stretches have a part.
void extend(Window& window, const Window& later) {
  window.lost_launches += later.lost_launches;
  window.length += later.length;
  window.time += later.time;
  window.collectives += later.collectives;
  window.collective_duration += later.collective_duration;
  window.has_first_collective |= later.has_first_collective;
  window.has_host_collectives |= later.has_host_collectives;
  // Rounds are equal shares of all its collectives, which no stretch can count.
  if (later.collectives > 0)
    window.rounds = window.collectives == later.collectives ? later.rounds : std::vector<Total>();
}

}  // namespace

void FileWindows::add(const Analysis& analysis, std::size_t stretch) {
  for (Window window : analysis.windows) {
    if (window.is_margin) continue;
    window.has_first_collective &= !devices_with_collectives_.contains(window.device);
    const auto [entry, is_new] = ids_.try_emplace(key_of(window), windows_.ids().last);
    if (is_new) {
      windows_.push_back(std::move(window));
      stretches_.push_back(stretch);
    } else {
      extend(windows_[entry->second], window);
    }
  }
  for (const Window& window : analysis.windows) {
    if (window.collectives > 0) devices_with_collectives_.insert(window.device);
  }
  for (const DeviceStep& step : analysis.steps) {
    const Window& window = analysis.windows[step.window];
    std::vector<DeviceStep>& steps = steps_[window.device];
    steps.emplace_back(step).window = ids_.at(key_of(window));
    // Only the first two and the last two need their names.
    if (steps.size() > 4) steps[steps.size() - 3].names = std::vector<std::size_t>();
  }
}

void FileWindows::number(Source& source, std::size_t stretch) const {
  for (Window& window : source.analysis.windows) {
    const auto known = ids_.find(key_of(window));
    window.is_margin |= known == ids_.end();  // the recording has grown since
    source.file_windows.push_back(window.is_margin ? absent : known->second);
    window.is_continued = !window.is_margin && stretch_of(known->second) != stretch;
  }
}

std::vector<DeviceStep> FileWindows::steps() const {
  std::vector<DeviceStep> all;
  for (const auto& [device, steps] : steps_) all.insert(all.end(), steps.begin(), steps.end());
  return all;
}

}  // namespace kprof
