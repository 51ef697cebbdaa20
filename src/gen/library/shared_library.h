#pragma once

#include <string>

#include "gen/kernel.h"

namespace kprof::gen {

/// The bytes of a shared library that exports the kernel's entry points. Throws as the compilers do.
std::string shared_library(const Kernel& kernel);

}  // namespace kprof::gen
