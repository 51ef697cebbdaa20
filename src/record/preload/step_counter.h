#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/step_label.h"
#include "record/common/events.h"

namespace kprof::record {

/// Finds the steps of a training loop. If the program marks them with ranges such as "step 7", those count.
/// Otherwise a step ends with the first optimizer step after a backward pass, and the next begins at once.
/// Step 0 begins with the first call of a module, which leaves the model's construction out of it.
class StepCounter {
 public:
  std::int64_t current() const { return number_; }

  void work_began(Nanoseconds time) {
    if (start_ == 0) start_ = time;
  }

  void backward_ran() { backward_ = Backward::pending; }
  void range_began(RangeId id, std::string_view text, Nanoseconds time);
  /// The step that ends with this range, if one does.
  std::optional<event::Step> range_ended(RangeId id, Nanoseconds time);

 private:
  enum class Backward : std::uint8_t { never_seen, pending, applied };

  std::int64_t number_ = 0;
  Nanoseconds start_ = 0;
  RangeId closing_range_ = 0;
  Backward backward_ = Backward::never_seen;
  bool is_marked_by_program_ = false;
  bool is_marked_by_profiler_ = false;
  bool awaits_first_module_ = true;
};

}  // namespace kprof::record
