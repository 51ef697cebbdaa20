#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtype.h"
#include "ops/collective_kind.h"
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

/// What a kernel's name tells about it. Each launch has a copy, so it is kept small.
struct KernelTraits {
  Family family = Family::other;
  KernelRole role = KernelRole::main;
  Dtype dtype = Dtype::unknown;  ///< Of its inputs in memory: TF32 kernels read f32.
  CollectiveKind collective = CollectiveKind::unknown;
  /// Part of a Winograd or FFT convolution, which does fewer than are counted.
  bool saves_flops : 1 = false;
  bool converts_layout : 1 = false;       ///< Between channels-first and channels-last.
  bool has_narrow_loads : 1 = false;      ///< It feeds tensor cores 1 or 2 elements at a time.
  bool implies_tensor_cores : 1 = false;  ///< It is for a generation of GPUs that has them.
  bool is_from_pytorch : 1 = false;
  bool is_from_serving_engine : 1 = false;  ///< vLLM or SGLang.
};

/// Takes the full name, demangled or not. This runs many patterns, so keep the result for each distinct name.
KernelTraits kernel_traits(std::string_view name);

}  // namespace kprof
