#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "advice/ledger.h"

namespace kprof::advice {

/// Of a step, for a finding to be told.
inline constexpr double least_share = 0.02;

/// Takes the rules' findings in turn, and lends them the words that they share.
class Adviser {
 public:
  explicit Adviser(const Background& background) : background_(background) {}

  const Setup& setup() const { return background_.setup; }
  const Background& background() const { return background_; }

  /// "1.20 ms per step" and "36 launches", from sums over the windows.
  std::string per_step(Total ns) const;
  std::string count_per_step(Total count, std::string_view one, std::string_view many) const;
  /// "1.20 ms per step in 36 launches"
  std::string time_in_launches(const Claim& claim) const;
  /// ", where an aligned one here reaches 751", or nothing if no GEMM of that type is much faster.
  std::string beside_aligned(Dtype dtype, const FlopRate& rate) const;

  /// Rules need not put a small claim into words.
  bool is_worth_telling(const Claim& claim) const { return is_worth_telling(claim.stake()); }
  bool is_worth_telling(Total time) const;
  /// Completes the finding with its place, and the remedy with the claim's launches.
  void report(Finding finding, const Claim& claim, Remedy remedy = {});

  const std::vector<Finding>& findings() const { return findings_; }
  const Choices& choices() const { return choices_; }

 private:
  const Background& background_;
  std::vector<Finding> findings_;
  Choices choices_;
};

}  // namespace kprof::advice
