#pragma once

#include "core/dtype.h"
#include "ops/family.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {

/// The type of a kernel's inputs in memory, or `unknown` when the name does not tell.
Dtype kernel_dtype(const KernelName& name, Family family);

}  // namespace kprof
