#pragma once

#include "tests/gen/cases.h"

namespace kprof::gen {

/// An op, how many kernels each run of it must take, and words of what `gen` must say about that.
struct FusedCase : Case {
  int kernels = 1;
  const char* note = "";
};

/// The fused built-in ops, other spellings and variants of them, and ops that only look like them.
std::vector<FusedCase> fused_cases();

/// A fused built-in op with random parameters.
std::string draw_fused_op(std::mt19937& random);

}  // namespace kprof::gen
