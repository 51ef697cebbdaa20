#pragma once

#include <string>

#include "ops/cost.h"

namespace kprof::pyprof {

/// A cost's params as PyProf writes them: "M=256,N=128,K=64,fp16," or "[32,64]fp16".
std::string params_cell(const Cost& cost);

}  // namespace kprof::pyprof
