#pragma once

#include <string>
#include <vector>

namespace kprof {

struct Finding {
  std::string subject;
  std::string state;
  std::string remedy;  ///< Empty if all is well.
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::string verdict;
};

/// Looks at each thing that recording needs, and tries a recording with `python`.
Diagnosis diagnose_recording(const std::string& python);

/// The same for gen, eval and bench.
Diagnosis diagnose_generator();

}  // namespace kprof
