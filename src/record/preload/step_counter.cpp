#include "record/preload/step_counter.h"

#include <utility>

namespace kprof::record {

void StepCounter::range_began(RangeId id, std::string_view text, Nanoseconds time) {
  work_began(time);
  // The profiler's steps go before others, and a range inside a step, such as a micro-batch, is none.
  const bool is_the_profilers = text.starts_with(profiler_step_prefix);
  const bool is_inside_step = is_marked_by_program_ && closing_range_ != 0;
  const bool may_mark = is_the_profilers || (!is_marked_by_profiler_ && !is_inside_step);
  if (const auto number = may_mark ? step_number(text) : std::nullopt) {
    is_marked_by_profiler_ = is_the_profilers;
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
