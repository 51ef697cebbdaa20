#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "advice/ledger.h"

namespace kprof::advice {

/// Takes the rules' findings in turn, and lends them the words that they share.
class Adviser {
 public:
  explicit Adviser(const Background& background) : background_(background) {}

  const Setup& setup() const { return background_.setup; }
  const Background& background() const { return background_; }
  /// The device's busy time that would be left after all the findings so far.
  Total busy_time_left() const { return background_.time.busy() - busy_time_saved_; }

  /// "1.20 ms per step" and "36 launches", from sums over the windows.
  std::string per_step(Total ns) const;
  std::string count_per_step(Total count, std::string_view one, std::string_view many) const;
  /// "1.20 ms per step in 36 launches"
  std::string time_in_launches(const Claim& claim) const;
  /// ", where an aligned one here reaches 751", or nothing if no GEMM of that type is much faster.
  std::string beside_aligned(Dtype dtype, const FlopRate& rate) const;

  /// Rules need not put a small claim into words.
  bool is_worth_telling(const Claim& claim) const;
  /// Completes the finding with its place and its saving, which is no more than `most`.
  void report(Finding finding, const Claim& claim, Total most = INT64_MAX);

  const std::vector<Finding>& findings() const { return findings_; }
  const Choices& choices() const { return choices_; }

 private:
  const Background& background_;
  Total busy_time_saved_ = 0;
  std::vector<Finding> findings_;
  Choices choices_;
};

}  // namespace kprof::advice
