#include "bench/statistics.h"

#include <algorithm>
#include <cmath>

namespace kprof::bench {

Estimate median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t n = samples.size();
  // The number of samples below the true median is binomial. Ends are dropped while their tail stays
  // under 2.5%.
  std::size_t dropped = 0;
  double chance = std::pow(0.5, n);
  for (double tail = chance;; ++dropped) {
    chance *= static_cast<double>(n - dropped) / static_cast<double>(dropped + 1);
    tail += chance;
    if (tail > 0.025) break;
  }
  return {(samples[(n - 1) / 2] + samples[n / 2]) / 2, samples[dropped], samples[n - 1 - dropped]};
}

}  // namespace kprof::bench
