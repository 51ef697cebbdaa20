#pragma once

#include <string>
#include <string_view>

namespace kprof {

/// The telling part of a kernel's name, for tables: no return type, namespaces or parameters, and of the
/// template arguments only the one that says what a generic wrapper (CUTLASS, elementwise) runs.
///
///     void at::native::(anonymous namespace)::max_pool_forward_nchw<float>(int)    max_pool_forward_nchw
///     void cutlass::Kernel2<cutlass_80_wmma_gemm_nn>(Params)                       cutlass_80_wmma_gemm_nn
///     void xmma::gemm::kernel<Traits>(Params)                                      gemm::kernel
///     void at::native::elementwise_kernel<4, BinaryFunctor<MulFunctor<float>>>()   elementwise<Mul>
std::string short_kernel_name(std::string_view name);

}  // namespace kprof
