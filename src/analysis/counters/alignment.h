#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace kprof {

/// Two runs of a program launch the same kernels in the same order, but each profiler saw only a part:
///
///     measured            fill  gemm  add  norm  gemm  gelu
///     traced      loss  step  gemm  add  norm  gemm  gelu  gemm
///                             `------------ a run -------'
///
/// Items are numbers that stand for kinds of launches, and one measured kind may be any of several traced
/// ones.
struct Alignment {
  using Kind = std::int32_t;
  static constexpr Kind unseen = -1;     ///< No run that is long enough holds the item.
  static constexpr Kind ambiguous = -2;  ///< Runs that fit about as well disagree on it.

  /// A shorter run may be chance, unless it is all of either side.
  static constexpr std::size_t telling_length = 8;

  std::span<const Kind> measured;
  std::span<const Kind> traced;
  /// For each measured kind, the traced kinds that it may be, in order.
  const std::vector<std::vector<Kind>>& candidates;
  /// Whether the measured item at this place took about as long as that traced kind does.
  std::function<bool(std::size_t, Kind)> takes_as_long;

  /// The work of `solve`: the pairs of places whose items may be the same.
  std::uint64_t pair_count() const;
  /// For each measured item, the traced kind that the longest runs through it agree on.
  std::vector<Kind> solve() const;
};

}  // namespace kprof
