#pragma once

#include <deque>
#include <vector>

#include "gen/reference/verify.h"
#include "gen/run/operands.h"

namespace kprof::bench {

/// A median, and an interval that holds the true one with a probability of 95% or more, whatever the noise.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// With fewer than six samples the interval is their whole range, which is less sure than that.
Estimate median_of(std::vector<double> samples);

/// A runner, bound to each of a track's sets of buffers.
struct Entrant {
  std::vector<gen::Work> runs;
  double rough_ns = 0;  ///< Of one run.
};

struct Pairing {
  double first_ns = 0;
  double second_ns = 0;
  Estimate ratio;  ///< Of the second's time to the first's.
};

/// From the times of one run in batches that alternated.
Pairing pairing_of(const std::vector<double>& first_ns, const std::vector<double>& second_ns);

/// How long to time for. It goes on until both `seconds` and `least_pairs` are reached, or `most_pairs`.
struct Duration {
  double seconds;
  int least_pairs;
  int most_pairs;
  double batch_ns = 4e6;  ///< About how long one side's runs take in a pair.
};

/// For the figures that are reported.
Duration thorough(const gen::Target& target);

/// Where the runners of one program are checked and timed, on the same data in the same buffers. There are
/// enough sets of buffers for each to have left the cache before its next turn.
class Track {
 public:
  /// `device` must outlive this. Throws Error if memory is short, or if the op cannot be checked.
  Track(gen::Device& device, gen::Program program);

  struct Check {
    gen::Comparison comparison;
    std::vector<gen::Array> outputs;
    bool is_exact = false;  ///< The interpreter allowed no error.
  };
  /// Against the interpreter's result for `meaning`, which takes the same arguments as the track's program.
  Check check(const gen::Runner& runner, gen::Data data, const gen::Program& meaning);

  Entrant enter(const gen::Runner& runner);

  /// Times batches of the two in turn. It stops early if `is_settled` by the pairs so far.
  using Settled = std::function<bool(int pairs, const Estimate& ratio)>;
  Pairing pair(const Entrant& first, const Entrant& second, Duration duration,
               const Settled& is_settled = {});

  /// Pairs the two for just long enough to tell whether the challenger is faster.
  Pairing challenge(const Entrant& challenger, const Entrant& holder);

  /// Puts the data back in every set, which a kernel that was never checked may have damaged.
  void restore();

  const gen::Program& program() const { return program_; }

 private:
  const std::vector<gen::Array>& inputs(gen::Data data) const {
    return inputs_[static_cast<std::size_t>(data)];
  }
  const gen::Expectation& expectation(gen::Data data, const gen::Program& meaning);
  bool works_in_place() const;

  gen::Device& device_;
  gen::Target target_;
  gen::Program program_;
  std::array<std::vector<gen::Array>, 2> inputs_;
  std::map<std::pair<std::string, gen::Data>, gen::Expectation> expectations_;
  std::deque<gen::Operands> sets_;
  std::size_t next_batch_ = 0;
};

/// The data that every race of the program is timed on.
std::vector<gen::Array> timing_inputs(const gen::Program& program);

/// How many sets of buffers a race rotates through.
std::size_t sets_for(const gen::Program& program, const gen::DeviceFacts& device);

/// Throws Error if a track for the program would not fit. It allocates nothing.
void check_room(const gen::Program& program, const gen::DeviceFacts& device);

}  // namespace kprof::bench
