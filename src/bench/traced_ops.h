#pragma once

#include <map>
#include <set>

#include "analysis/analysis.h"
#include "bench/problem.h"

namespace kprof::bench {

/// Like calls of a matrix product, convolution, attention, norm or softmax in a trace.
struct TracedOp {
  std::string op;
  std::string params;
  std::optional<Job> job;  ///< Nothing if it cannot be generated.
  std::string note;        ///< Why not, or how the job differs from the call.
  std::int64_t calls = 0;
  double total_ns = 0;
  double ns_per_step = 0;
  std::set<std::string> devices;
};

class TracedOps {
 public:
  void add(const Analysis& analysis);

  /// From the costliest. `count` is 0 for all.
  std::vector<TracedOp> top(std::size_t count) const;

 private:
  std::map<std::string, TracedOp> ops_;  // their `ns_per_step` is summed over the files
  int files_ = 0;
  // Of the trace so far, if it comes in stretches.
  std::map<TracedOp*, double> ns_in_steps_;
  std::map<TracedOp*, double> ns_outside_steps_;
  std::int64_t step_count_ = 0;  // over all devices
};

/// A product or convolution with its contiguous sizes rounded up to 16 bytes. Nothing if they all are.
std::optional<Job> padded(const Job& job);

}  // namespace kprof::bench
