#pragma once

#include <functional>
#include <span>

#include "aggregate/digest.h"

namespace kprof {

/// Takes what a file holds, in order. `add` and `preview` may be empty.
struct SourceSink {
  /// Each source is gone once this returns.
  std::function<void(Source&)> add;
  /// Sees the traces as they were read, before the first is analysed. Of a long recording it sees an excerpt.
  std::function<void(std::span<const Trace>)> preview;
  Needs needs;
  /// Each trace's finished digest. It comes before the source of a whole trace, and after the last stretch.
  std::function<void(Digest&)> digested = [](Digest&) {};
};

/// Fills a sink.
using SourceFeed = std::function<void(const SourceSink&)>;

}  // namespace kprof
