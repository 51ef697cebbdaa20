#pragma once

#include <span>
#include <string_view>

#include "bench/problem.h"

namespace kprof::bench {

struct Suite {
  std::string_view name;
  std::string_view help;
  struct Jobs {
    std::string_view shared_params;
    std::string_view lines;  ///< Each is "OP PARAMS".
  } on_cpu, on_gpu;
};

std::span<const Suite> all_suites();

/// `changes` apply to each job. Throws UsageError, with the valid names.
std::vector<Job> jobs_of_suite(std::string_view name, bool is_gpu, const gen::Assignments& changes);

}  // namespace kprof::bench
