#pragma once

#include <set>
#include <tuple>

#include "aggregate/source.h"

namespace kprof {

/// Shares out a recording's launches among its stretches so that, listed one stretch after another, they are
/// in order of time. A step's last kernels may start after the next step's first, so a stretch leaves to the
/// next one those that start after the cut.
class LaunchOrder {
 public:
  /// Sets what the next stretch lists, and how it numbers its calls. `is_followed` tells whether the stretch
  /// right after it will be read.
  void arrange(Source& source, bool is_followed);

 private:
  using Identity = std::tuple<std::int64_t, Nanoseconds, std::int64_t>;  // correlation, start and stream

  std::multiset<Identity> put_off_;
  std::int64_t next_call_id_ = 0;
};

}  // namespace kprof
