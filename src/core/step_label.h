#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/text.h"

namespace kprof {

/// The number in a range that marks a training step: "ProfilerStep#7", "step 7", "Iteration_7".
inline std::optional<std::int64_t> step_number(std::string_view range) {
  constexpr std::array words{"profilerstep", "step", "iter", "iteration", "train_step", "training_step"};
  const std::size_t digits = range.find_last_not_of("0123456789") + 1;
  const std::string_view label = range.substr(0, digits);
  const std::string_view word = label.substr(0, label.find_last_not_of(" _#:=") + 1);
  const auto is_word = [&](std::string_view known) {
    return std::ranges::equal(word, known, {},
                              [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  };
  if (std::ranges::none_of(words, is_word)) return std::nullopt;
  return parse_number<std::int64_t>(range.substr(digits));
}

}  // namespace kprof
