#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "analysis/counters/counter_join.h"
#include "load/sources.h"

namespace kprof {

/// The file of `--counters`. Throws FileError if it has no measurements.
std::shared_ptr<const Trace> read_counters(const std::filesystem::path& path,
                                           const std::function<void(const Warning&)>& warn);

/// For a whole trace.
void join_counters(const Trace& counters, Analysis& analysis);

/// For a long recording, which this reads through once.
CounterJoin counters_fitted_to(const Input& file, const Reading& reading);

}  // namespace kprof
