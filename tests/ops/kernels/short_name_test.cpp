#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <string>
#include <vector>

#include "ops/kernels/kernel_name.h"

namespace kprof {
namespace {

TEST(ShortName, DropsReturnTypeNamespacesAndArguments) {
  EXPECT_EQ(short_kernel_name("void at::native::(anonymous namespace)::max_pool<float>(int)"), "max_pool");
  EXPECT_EQ(short_kernel_name("void <unnamed>::softmax<(int)10>(T2 *)"), "softmax");
  EXPECT_EQ(short_kernel_name("_ZN2at6native12_GLOBAL__N_18max_poolIfEEvi"), "max_pool");
}

TEST(ShortName, LeavesPlainNamesAlone) {
  EXPECT_EQ(short_kernel_name("ampere_sgemm_128x64_tn"), "ampere_sgemm_128x64_tn");
  EXPECT_EQ(short_kernel_name("fusion.12"), "fusion.12");
  EXPECT_EQ(short_kernel_name(""), "");
}

TEST(ShortName, KeepsTheScopeOfAVagueName) {
  EXPECT_EQ(short_kernel_name("std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(Params)"),
            "gemvx::kernel");
}

TEST(ShortName, LooksInsideLaunchers) {
  EXPECT_EQ(short_kernel_name("void cutlass::Kernel2<cutlass_80_simt_sgemm>(T1::Params)"),
            "cutlass_80_simt_sgemm");
  EXPECT_EQ(short_kernel_name("_ZN7cutlass6KernelINS_4conv12ImplicitGemmILi64EEEEEvv"), "ImplicitGemm");
}

TEST(ShortName, NamesTheFunctorOfAGenericKernel) {
  EXPECT_EQ(short_kernel_name(
                "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
                "std::array<char*, 3ul> >(int)"),
            "elementwise<add>");
  EXPECT_EQ(
      short_kernel_name("void at::native::elementwise_kernel<(int)128, void at::native::gpu_kernel_impl<"
                        "at::native::BinaryFunctor<c10::Half, float, at::native::MulFunctor<float>>>()>()"),
      "elementwise<Mul>");
  EXPECT_EQ(short_kernel_name("_ZN2at6native13reduce_kernelILi512ENS0_8ReduceOpIfNS0_7MeanOpsIfEEEEEEvT0_"),
            "reduce<Mean>");
}

TEST(ShortName, CopesWithEndlessNesting) {
  std::string name;
  for (int depth = 0; depth < 100'000; ++depth) name += "elementwise_kernel<gpu_kernel_impl<";
  EXPECT_EQ(short_kernel_name(name), "elementwise<elementwise>");
}

RC_GTEST_PROP(ShortName, IsEmptyOnlyForAnEmptyName, ()) {
  const auto syntax = rc::gen::element<std::string>(
      "_Z", "N", "S_", "I", "Li", "E", "4", "99999999999999999999", "<", ">", "(", "::", " ", "void ",
      "kernel", "cutlass::Kernel<", "elementwise_kernel<", "<unnamed>::", ".kd");
  std::string name;
  for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(
           rc::gen::oneOf(syntax, syntax, rc::gen::string<std::string>())))
    name += piece;
  const std::string short_name = short_kernel_name(name);
  RC_ASSERT(short_name.empty() == name.empty());
}

TEST(ShortName, GivesTheExamplesInItsHeader) {
  EXPECT_EQ(short_kernel_name("void at::native::(anonymous namespace)::max_pool_forward_nchw<float>(int)"),
            "max_pool_forward_nchw");
  EXPECT_EQ(short_kernel_name("void cutlass::Kernel2<cutlass_80_wmma_gemm_nn>(Params)"),
            "cutlass_80_wmma_gemm_nn");
  EXPECT_EQ(short_kernel_name("void xmma::gemm::kernel<Traits>(Params)"), "gemm::kernel");
  EXPECT_EQ(short_kernel_name("void at::native::elementwise_kernel<4, BinaryFunctor<MulFunctor<float>>>()"),
            "elementwise<Mul>");
}

}  // namespace
}  // namespace kprof
