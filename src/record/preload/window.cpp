#include "record/preload/window.h"

namespace kprof::record {

Window::State Window::at(const Moment& moment) {
  const StepRange steps = settings_.steps.value_or(StepRange());
  const bool has_expired =
      settings_.duration && first_opened_ && moment.time - *first_opened_ >= *settings_.duration;
  if (moment.step > steps.last || has_expired) return State::over;

  const bool is_open = moment.step >= steps.first &&
                       (settings_.delay == 0 || moment.time - run_start_ >= settings_.delay) &&
                       (settings_.signal == 0 || moment.signals % 2 == 1) &&
                       (!settings_.cuda_profiler_api || moment.profiler_started);
  if (is_open && !first_opened_) first_opened_ = moment.time;
  return is_open ? State::open : State::closed;
}

}  // namespace kprof::record
