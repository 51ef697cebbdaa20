#pragma once

#include "bench/race.h"
#include "bench/worker.h"

namespace kprof::bench {

/// "gpu", or a target's name. The device is opened in a worker. Throws Error if it cannot run that target.
gen::DeviceFacts find_device(const std::string& target, int threads);

/// Runs one job's kernels in a worker. They must have been compiled. Its functions throw as Worker::ask does.
class Trials {
 public:
  Trials(Job job, gen::Target target, gen::Candidates candidates);

  const gen::Candidates& candidates() const { return candidates_; }
  gen::Kernel kernel(std::size_t candidate) const;

  /// Why the vendor's library cannot run the job. Empty if it can, or is not asked to.
  std::string refusal_of_vendor();

  /// Makes the data and the interpreter's results, whose faults are no candidate's.
  void start();

  /// Times a candidate in turn with `rival`, or else with itself. Its results are not looked at.
  Pairing time(std::size_t candidate, std::optional<std::size_t> rival);

  /// Checks a candidate on small integers. Empty if it passes.
  std::string mistake_of(std::size_t candidate);

  /// The worker ends with it, and leaves the device to others.
  RaceResult race(std::optional<std::size_t> candidate);

 private:
  class Stage;
  double seconds_for(double runs, double ns_per_byte = 50) const;
  std::string ask(const std::string& question, double seconds);

  Job job_;
  gen::Program program_;
  gen::Target target_;
  gen::Candidates candidates_;
  std::shared_ptr<Stage> stage_;  // exists only in the worker
  Worker worker_;
};

}  // namespace kprof::bench
