#pragma once

#include <string>
#include <vector>

namespace kprof {

inline constexpr const char* general_remedy = "Mend this, and run kprof doctor again.";

struct Finding {
  std::string subject;
  std::string state;
  std::string remedy;  ///< Empty if all is well.
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::string verdict;
};

/// Looks at each thing that gen, eval and bench need, and tries it.
Diagnosis diagnose_generator();

}  // namespace kprof
