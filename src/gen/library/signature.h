#pragma once

#include <string>
#include <vector>

#include "gen/syntax/parameters.h"

namespace kprof::gen {

/// What an op takes and gives, as far as that is known before its sizes are.
struct Signature {
  struct Output {
    std::string name;
    std::string overwrites;  ///< The input whose memory it takes, if any.
  };
  std::string name = "custom";
  std::vector<std::string> inputs;
  std::vector<Output> outputs;
};

/// Throws UsageError for a wrong argument, or if which tensors there are depends on a parameter without a
/// value. Throws SourceError for a mistake in the text.
Signature signature_of(const Source& op, const Assignments& arguments);

}  // namespace kprof::gen
