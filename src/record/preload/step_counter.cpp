#include "record/preload/step_counter.h"

#include <utility>

#include "core/step_label.h"

namespace kprof::record {

void StepCounter::work_began(Nanoseconds time) {
  if (start_ == 0) start_ = time;
}

void StepCounter::range_began(RangeId id, std::string_view text, Nanoseconds time) {
  work_began(time);
  if (const auto number = step_number(text)) {
    is_marked_by_program_ = true;
    number_ = *number;
    start_ = time;
    closing_range_ = id;
  }
  if (is_marked_by_program_) return;
  if (awaits_first_module_ && text.starts_with(R"({"kprof":1,"module":)")) {
    awaits_first_module_ = false;
    start_ = time;
  } else if (closing_range_ == 0 && is_optimizer_step(text)) {
    closing_range_ = id;
  }
}

std::optional<event::Step> StepCounter::range_ended(RangeId id, Nanoseconds time) {
  if (id != closing_range_) return std::nullopt;
  closing_range_ = 0;
  if (is_marked_by_program_) return event::Step{number_, start_, time};
  // Decided only now, because an optimizer runs the backward pass itself if it is given a closure.
  if (backward_ == Backward::applied) return std::nullopt;
  awaits_first_module_ = false;
  if (backward_ == Backward::pending) backward_ = Backward::applied;
  return event::Step{number_++, std::exchange(start_, time), time};
}

}  // namespace kprof::record
