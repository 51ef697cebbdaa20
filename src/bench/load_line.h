#pragma once

#include "bench/problem.h"
#include "gen/target.h"

namespace kprof::bench {

/// The Python call that gives a job's kernel with this schedule: `kprof.load("softmax", n=8, ...)`.
std::string load_line(const Job& job, const gen::Target& target, const std::string& schedule);

}  // namespace kprof::bench
