#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kprof {

/// The number in a range that marks a training step: "ProfilerStep#7", "step 7", "Iteration_7".
std::optional<std::int64_t> step_number(std::string_view range);

}  // namespace kprof
