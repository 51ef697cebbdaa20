#pragma once

#include "gen/kernel.h"

namespace kprof::gen::cuda {

/// The host code that launches a kernel's nests through the CUDA runtime.
std::string launcher_of(const Kernel& kernel);

/// How to build and call that code.
std::string usage_of(const Kernel& kernel);

}  // namespace kprof::gen::cuda
