#pragma once

#include <cmath>
#include <span>
#include <string>

#include "gen/reference/made_up_data.h"

namespace kprof::gen {

struct Comparison {
  double max_error = 0;  ///< The largest distance from the f64 value.
  std::string mistake;   ///< The first element beyond its bound, in words. Empty if there is none.
  /// The most that an element lies beyond its bound, over 1 plus its size. It is 0 if all passed.
  double excess = 0;

  bool passed() const { return mistake.empty(); }
  /// For a fault that is no matter of degree.
  void fail(std::string why) {
    mistake = std::move(why);
    excess = INFINITY;
  }
};

/// What the interpreter says of a program's outputs: of every element if that takes no more than about
/// `max_steps`, and else of an even sample.
class Expectation {
 public:
  Expectation(const Program& program, std::span<const Array> inputs, std::int64_t max_steps);

  /// Elements outside the sample are only checked for still being `unwritten`.
  Comparison compare(std::span<const Array> outputs) const;

  /// Whether it allows no error at all.
  bool is_exact() const;

  /// Whether an output has no element with a finite value and bound, so that a wrong kernel would pass.
  bool is_vacuous() const;

 private:
  struct Element {
    std::int64_t offset;
    double value;
    double error;
  };
  std::vector<std::string> names_;
  std::vector<std::vector<Element>> elements_;
};

/// Outputs are filled with this byte before a run. In every float type it makes a NaN that no op computes.
inline constexpr std::byte unwritten{0xFF};

}  // namespace kprof::gen
