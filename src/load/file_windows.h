#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "aggregate/source.h"

namespace kprof {

/// The windows and steps of a recording, put together from those of its stretches.
class FileWindows {
 public:
  /// Takes in the next stretch.
  void add(const Analysis& analysis, std::size_t stretch);
  /// Tells a stretch that has been added, or a new analysis of it, where its windows are in the file.
  void number(Source& source, std::size_t stretch) const;

  const ByWindow<Window>& windows() const { return windows_; }
  /// By device, and then in order.
  std::vector<DeviceStep> steps() const;
  /// The first that has it.
  std::size_t stretch_of(WindowId window) const { return stretches_[window]; }

 private:
  using Key = std::tuple<std::int64_t, std::int64_t, Phase>;
  static Key key_of(const Window& window) { return {window.device, window.step, window.phase}; }

  ByWindow<Window> windows_;
  ByWindow<std::size_t> stretches_;
  std::map<Key, WindowId> ids_;
  std::map<std::int64_t, std::vector<DeviceStep>> steps_;  // by device
  std::set<std::int64_t> devices_with_collectives_;
};

}  // namespace kprof
