#pragma once

#include <vector>

namespace kprof::bench {

/// A median, and an interval that holds the true one with a probability of 95% or more, whatever the noise.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// With fewer than six samples the interval is their whole range, which is less sure than that.
Estimate median_of(std::vector<double> samples);

}  // namespace kprof::bench
