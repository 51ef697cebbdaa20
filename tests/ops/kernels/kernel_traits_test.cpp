#include "ops/kernels/kernel_traits.h"

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

namespace kprof {
namespace {

using Names = std::initializer_list<std::string_view>;

void expect_all(Family family, Names kernels) {
  for (const std::string_view kernel : kernels)
    EXPECT_EQ(name_of(kernel_traits(kernel).family), name_of(family)) << kernel;
}

void expect_all(KernelRole role, Names kernels) {
  for (const std::string_view kernel : kernels) EXPECT_EQ(kernel_traits(kernel).role, role) << kernel;
}

void expect_all(Dtype dtype, Names kernels) {
  for (const std::string_view kernel : kernels)
    EXPECT_EQ(name_of(kernel_traits(kernel).dtype), name_of(dtype)) << kernel;
}

TEST(KernelFamily, MatrixWork) {
  expect_all(Family::gemm, {"nvjet_tst_64x8", "Cijk_Ailk_Bljk_SB_MT64x64x8", "ampere_sgemm_32x32_nn",
                            "sm90_xmma_gemm_f16f16_execute_kernel__5x_cudnn"});
  expect_all(Family::conv, {"volta_scudnn_128x64_relu", "sm80_xmma_fprop_implicit_gemm", "igemm_fwd_gtcx2",
                            "void implicit_convolve_sgemm<float>()"});
  expect_all(Family::attention, {"attn_fwd", "void flash_fwd_kernel<Traits>()", "fmha_dgrad_fp8_sm90"});
}

TEST(KernelFamily, InductorsPrefixOutranksTheOpsThatItLists) {
  expect_all(Family::reduction, {"triton_per_fused_add_addmm_1", "triton_red_fused_convolution_sum_0"});
  expect_all(Family::pointwise, {"triton_poi_fused_addmm_relu_2"});
  expect_all(Family::gemm, {"triton_tem_fused_addmm_relu_2", "triton_tem_fused_bmm_0", "triton_mm"});
  expect_all(Family::attention, {"triton_tem_fused_flex_attention_0"});
  expect_all(Family::other, {"triton_", "triton__0d1d2d"});
}

TEST(KernelFamily, NamespacesAndArgumentsDoNotMislead) {
  expect_all(Family::index,
             {"void fbgemm_gpu::permute_2D_data_kernel<int>()", "vllm::reshape_and_cache_flash_kernel"});
  expect_all(Family::pointwise, {"void at::native::elementwise_kernel<128, softmax_gemm_functor>()"});
  expect_all(Family::copy, {"void cudnn::ops::convertTensor_kernel<float>(cudnnConvolutionStruct)"});
  expect_all(Family::other, {"", "void mine<GemmTraits>(AttentionParams)"});
}

TEST(KernelFamily, TheRest) {
  expect_all(Family::communication, {"ncclDevKernel_ReduceScatter_Sum_f32", "rccl_main_kernel",
                                     "void vllm::cross_device_reduce_1stage<half>()", "one_shot_all_reduce"});
  expect_all(Family::copy,
             {"void at::native::elementwise_kernel<128, direct_copy_kernel_cuda()::{lambda}>()"});
  expect_all(Family::optimizer, {"void multi_tensor_apply_kernel<Metadata<4>, AdamFunctor<float>>()"});
  expect_all(Family::pointwise, {"void multi_tensor_apply_kernel<Metadata<1>, scale()::{lambda()#1}>()"});
  expect_all(Family::norm, {"void cudnn::bn_fw_tr_1C11_kernel_NCHW<float>()", "rms_norm_kernel"});
  expect_all(Family::softmax, {"_Z20softmax_warp_forwardIfEvv"});
  expect_all(Family::pooling, {"void at::native::max_pool_forward_nchw<float>()"});
  expect_all(Family::reduction, {"void at::native::reduce_kernel<512, MeanOps<float>>()"});
}

TEST(KernelRole, Helpers) {
  expect_all(KernelRole::helper,
             {
                 "void nchwToNhwcKernel<__half, __half, float>(int)",
                 "void cublasLt::splitKreduce_kernel<32, 16>()",
                 "sm80_xmma_wgrad_implicit_gemm_f16f16_execute_split_k_kernel",
                 "cask_cudnn::computeWgradBOffsetsKernel(Params)",
                 "void cudnn::winograd_nonfused::winogradWgradData4x4<float>()",
                 "void fft2d_r2c_32x32<float>()",
                 "void at::native::im2col_kernel<float>()",
                 "void at::native::vectorized_elementwise_kernel<4, FillFunctor<float>>()",
                 "void reduce_1Block_kernel<float>()",
                 "void flash_bwd_convert_dq_kernel<Traits>()",
                 "bwd_preprocess",
                 "SubTensorOpWithScalar1d.kd",
                 "Cijk_SB_BiasS_PostGSU16_VW4",
             });
}

TEST(KernelRole, KernelsThatDoTheArithmeticAreNeverHelpers) {
  expect_all(KernelRole::main,
             {
                 "volta_scudnn_winograd_128x128_ldg1_ldg4_relu",
                 "void at::native::conv_depthwise2d_forward_kernel<float>()",
                 "naive_conv_ab_nonpacked_fwd_nchw",
                 "void dot_kernel<float>()",
                 "void gemv2T_kernel_val<int, float>()",
                 "nvjet_tst_64x16_splitK_TNT",
                 "gemm_split_k_kernel",
                 "void flash_fwd_splitkv_kernel<Traits>()",
                 "sm90_xmma_fprop_implicit_gemm_i8i8_no_reorder_filter_execute_segment_k_off_kernel",
                 "fmha_dgrad_fp8_sm90",
                 "mine",
             });
}

TEST(KernelRole, GradientsInEachVendorsSpelling) {
  expect_all(
      KernelRole::input_gradient,
      {
          "sm80_xmma_dgrad_implicit_gemm_f16f16",
          "volta_scudnn_128x64_stridedB_small_nn_v1",
          "void at::native::conv_depthwise2d_backward_kernel<float>()",
          "igemm_bwd_gtcx2_nhwc_fp16",
          "void cutlass::Kernel<cutlass::conv::kernel::ImplicitGemmConvolution<Conv2dDgradFilterIterator>>()",
      });
  expect_all(KernelRole::weight_gradient, {
                                              "void cudnn::cnn::wgrad_alg0_engine<float>()",
                                              "volta_scudnn_128x64_stridedB_splitK_small_nn_v1",
                                              "void at::native::conv_depthwise2d_grad_weight_kernel<float>()",
                                              "igemm_wrw_gtcx2_nhwc_fp16",
                                              "_ZN2ck37kernel_batched_gemm_xdlops_bwd_weightILi64EEEvv",
                                          });
}

TEST(KernelDtype, IsTheInputsType) {
  expect_all(Dtype::f32, {"ampere_sgemm_64x64_nn", "cutlass_80_tensorop_s1688gemm_64x64",
                          "cutlass_80_tensorop_s1688bf16gemm_64x64", "sm80_xmma_fprop_tf32f32_tf32f32",
                          "Cijk_Ailk_Bljk_SB_MT64x64x8", "_Z4mineIfEvv"});
  expect_all(Dtype::f16,
             {"volta_h884gemm_64x64", "volta_s884gemm_64x64", "ampere_sgemm_fp16_64x64", "nvjet_hsh_64x8",
              "void implicit_convolve_sgemm<__half, float>()", "Cijk_Ailk_Bljk_HHS_MT64x64x8"});
  expect_all(Dtype::bf16, {"nvjet_sm100_tst_64x8", "sm90_xmma_gemm_bf16f32_bf16f32_f32",
                           "void gemv<int, c10::BFloat16, float>()", "_Z4mineIN3c108BFloat16EfEvv"});
  expect_all(Dtype::i8, {"_5x_cudnn_ampere_fp32_icudnn_int8x4_128x32", "sm90_xmma_gemm_i8i32_i8i32"});
  expect_all(Dtype::f8e4m3,
             {"nvjet_qqtst_64x8", "sm90_xmma_gemm_e4m3bf16_e4m3f32", "Cijk_Alik_Bljk_F8BS_MT64"});
  expect_all(Dtype::f64, {"volta_dgemm_64x64_nn", "cutlass_80_tensorop_d884gemm_64x64"});
  expect_all(Dtype::c64, {"ampere_gcgemm_64x64_nt"});
}

TEST(KernelDtype, IsUnknownWhenTheNameDoesNotTell) {
  expect_all(Dtype::unknown, {
                                 "mine(float*)",
                                 "float_to_half",
                                 "cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16",
                                 "bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256_sm100f",
                                 "void elementwise_kernel<4, clamp(Iterator&, double)::{lambda(long)#1}>()",
                             });
}

TEST(KernelDtype, AnOpaqueTypeGivesOnlyItsSize) {
  expect_all(Dtype::b16,
             {"void at::native::CatArrayBatchedCopy<at::native::OpaqueType<2u>, unsigned int, 3>(int)",
              "void at::native::CatArrayBatchedCopy<at::native::OpaqueType<(unsigned int)2>, float>(int)"});
}

TEST(KernelTraits, NameTheCollective) {
  EXPECT_EQ(kernel_traits("ncclDevKernel_AllReduce_Sum_f32_RING_LL").collective, CollectiveKind::all_reduce);
  EXPECT_EQ(kernel_traits("void run<reduce_scatter_op>(int)").collective, CollectiveKind::reduce_scatter);
  EXPECT_EQ(kernel_traits("ncclKernel_SendRecv_RING_SIMPLE").collective, CollectiveKind::send_recv);
  EXPECT_EQ(kernel_traits("ncclDevKernel_Generic").collective, CollectiveKind::unknown);
}

TEST(KernelTraits, TellHowAKernelLoadsAndWhereItIsFrom) {
  EXPECT_TRUE(kernel_traits("cutlass_75_tensorop_s1688gemm_f16_64x64_nn_align1").has_narrow_loads);
  EXPECT_FALSE(kernel_traits("cutlass_80_tensorop_i16832gemm_s8_128x64_tn_align16").has_narrow_loads);
  EXPECT_FALSE(kernel_traits("cutlass_80_simt_sgemm_128x128_nn_align1").has_narrow_loads);
  EXPECT_TRUE(kernel_traits("void cudnn::ops::nchwToNhwcKernel<float>(int)").converts_layout);
  EXPECT_TRUE(kernel_traits("volta_sgemm_128x64_nn").implies_tensor_cores);
  EXPECT_FALSE(kernel_traits("maxwell_sgemm_128x64_nn").implies_tensor_cores);
  EXPECT_TRUE(kernel_traits("_ZN2at6native13reduce_kernelEv").is_from_pytorch);
  EXPECT_TRUE(kernel_traits("void vllm::rms_norm_kernel<float>(int)").is_from_serving_engine);
}

}  // namespace
}  // namespace kprof
