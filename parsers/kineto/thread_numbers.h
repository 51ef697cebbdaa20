#pragma once

#include <cstdint>
#include <unordered_map>

#include "trace/span_index.h"

namespace kprof {

/// Only autograd nodes carry PyTorch's number of the forward thread. The profiler's arrows from forward ops
/// to their nodes tell which thread has that number.
class ThreadNumbers {
 public:
  void add_tail(std::int64_t arrow, Index thread) { arrows_[arrow].from = thread; }
  void add_head(std::int64_t arrow, Place place) { arrows_[arrow].to = place; }

  /// Sets `forward_thread` on the forward ops of each thread that an arrow leaves.
  void apply(Trace& trace) const;

 private:
  struct Arrow {
    Index from = absent;
    Place to;
  };
  std::unordered_map<std::int64_t, Arrow> arrows_;
};

}  // namespace kprof
