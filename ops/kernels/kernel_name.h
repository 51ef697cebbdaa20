#pragma once

#include <string>
#include <string_view>

#include "core/dtype.h"
#include "ops/family.h"

namespace kprof {

/// A kernel's name taken apart. The views point into the text that was parsed.
struct KernelName {
  std::string_view full;

  /// The qualified name, without return type, anonymous namespaces, template arguments or parameters. For a
  /// launcher such as `cutlass::Kernel2<X>`, it is the name of X.
  std::string function;

  /// The text of `function`'s template arguments. In a mangled name it runs on to the end.
  std::string_view arguments;

  bool mangled = false;
};

/// Reads Kineto's, Nsight's and mangled spellings, whole or cut short, in linear time. It does not call the
/// demangler, which refuses the longest CUTLASS names.
KernelName parse_kernel_name(std::string_view full);

/// Removes `arguments` up to the end of the next qualified name in it, and returns that name. Built-in types
/// and values are passed over. Empty when no name is left.
std::string take_name(std::string_view& arguments, bool mangled);

/// What follows the last "::".
std::string_view unqualified(std::string_view name);

/// The telling part of a kernel's name, for tables: no return type, namespaces or parameters, and of the
/// template arguments only the one that says what a generic wrapper (CUTLASS, elementwise) runs.
///
///     void at::native::(anonymous namespace)::max_pool_forward_nchw<float>(int)    max_pool_forward_nchw
///     void cutlass::Kernel2<cutlass_80_wmma_gemm_nn>(Params)                       cutlass_80_wmma_gemm_nn
///     void xmma::gemm::kernel<Traits>(Params)                                      gemm::kernel
///     void at::native::elementwise_kernel<4, BinaryFunctor<MulFunctor<float>>>()   elementwise<Mul>
std::string short_kernel_name(std::string_view name);

/// The type of a kernel's inputs in memory, or `unknown` when the name does not tell.
Dtype kernel_dtype(const KernelName& name, Family family);

}  // namespace kprof
