#pragma once

#include <atomic>
#include <vector>

#include "record/cupti/cupti_api.h"
#include "record/preload/session.h"

namespace kprof::record {

/// Turns CUPTI's tracing on and off, from any thread. Where turning it off would do harm it stays on, and the
/// records are thrown away.
class ActivitySwitch {
 public:
  ActivitySwitch(const CuptiApi& cupti, const Session& session) : cupti_(cupti), session_(session) {}

  /// CUPTI is to keep no record of this function. Only before the first `turn_on`.
  void mute(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  /// Throws Error.
  void turn_on();
  /// Between windows, so that the run is at full speed.
  void pause();
  /// For good.
  void turn_off();

  /// The nodes of a graph can lose their records once tracing has been off (PyTorch 2.14,
  /// torch/profiler/_cupti/monitor.py). So from the first graph on, there is no pause.
  void note_graph() { has_graphs_ = true; }

 private:
  enum class State : std::uint8_t { off, changing, on };

  bool begin_change(State from) { return state_.compare_exchange_strong(from, State::changing); }
  bool can_disable_kernels() const;
  void disable();

  const CuptiApi& cupti_;
  const Session& session_;
  std::vector<std::pair<CuptiApi::ApiSwitch*, CUpti_CallbackId>> muted_;
  std::atomic<State> state_ = State::off;
  std::atomic<bool> has_graphs_ = false;
};

}  // namespace kprof::record
