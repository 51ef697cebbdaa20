#pragma once

#include <functional>
#include <span>

#include "aggregate/source.h"

namespace kprof {

/// Takes the sources of some files, one at a time and in order. Each is gone once `add` returns.
struct SourceSink {
  std::function<void(Source&)> add;
  /// Sees a file's traces as they were read, before the first is analysed. It may be empty.
  std::function<void(std::span<const Trace>)> preview;
};

/// Fills a sink.
using SourceFeed = std::function<void(const SourceSink&)>;

}  // namespace kprof
