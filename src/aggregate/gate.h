#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "aggregate/step_times.h"

namespace kprof {

/// Why a step cannot be said to have slowed by at most some limit. It points into the digests.
struct GateFailure {
  enum class Reason : std::uint8_t {
    // It slowed by more, or may have. These have a `change`.
    slower,
    slower_on_average,
    within_noise,
    // One `file` is damaged.
    no_whole_step,
    wrong_checksum,
    too_few_whole_steps,
    // One run lacks what the other has.
    no_gpu_work,
    no_steps,
    lost_rank,
    different_lengths,
  };

  Reason reason;
  std::string_view file;
  bool is_first_run = false;
  std::int64_t rank = absent;
  StepChange change;
};

/// Nothing if the gate passes. `limit` is a share. The digests have the `diff_parts`, and at least one window
/// each.
std::optional<GateFailure> gate_failure(const Digest& before, const Digest& after, double limit);

}  // namespace kprof
