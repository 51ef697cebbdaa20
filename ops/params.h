#pragma once

#include <string>
#include <vector>

#include "ops/cost.h"

// A problem as people read it. These are for output: code reads the Problem itself.

namespace kprof {

/// In the order that they are shown, without those that have their default. A GEMM's and a convolution's are
/// named as the generator's ops name them.
std::vector<Param> params_of(const Problem& problem);

/// "2,3". A tensor without dimensions has the shape 1.
std::string value_text(const Param& param);

/// "m=128,n=256,k=64,tb=1,dtype=f16". An unknown type is left out.
std::string params_text(const Problem& problem, Dtype dtype = Dtype::unknown);
inline std::string params_text(const Cost& cost) { return params_text(cost.problem, cost.dtype); }

/// "m=128,n=256,k=64": without the type and the transpositions, which not every format of trace records.
std::string sizes_text(Problem problem);

/// "[2,3]", or empty if the shape is unknown.
std::string output_text(const Cost& cost);

}  // namespace kprof
