#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtype.h"
#include "ops/family.h"

namespace kprof {

/// The part that a kernel plays when a matrix product, convolution or attention call launches it.
enum class KernelRole : std::uint8_t {
  main,             ///< Does the call's arithmetic, or has a name that does not tell.
  input_gradient,   ///< A convolution's dgrad.
  weight_gradient,  ///< A convolution's wgrad.
  epilogue,         ///< Computes the last step of the result, such as the bias, in a kernel of its own.
  helper,           ///< Prepares or finishes: layout changes, fills, copies, split-K reductions.
};

/// What a kernel's name tells about it.
struct KernelTraits {
  Family family = Family::other;
  KernelRole role = KernelRole::main;
  Dtype dtype = Dtype::unknown;  ///< Of its inputs in memory: TF32 kernels read f32.
  bool saves_flops = false;  ///< Part of a Winograd or FFT convolution, which does fewer than are counted.
};

/// Takes the full name, demangled or not. This runs many patterns, so keep the result for each distinct name.
KernelTraits kernel_traits(std::string_view name);

}  // namespace kprof
