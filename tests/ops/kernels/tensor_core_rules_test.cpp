#include "ops/kernels/tensor_core_rules.h"

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

namespace kprof {
namespace {

constexpr Architecture pascal{Vendor::nvidia, 6, 1};
constexpr Architecture volta{Vendor::nvidia, 7, 0};
constexpr Architecture hopper{Vendor::nvidia, 9, 0};
constexpr Architecture blackwell{Vendor::nvidia, 10, 0};
constexpr Architecture mi250{Vendor::amd, 9, 0};
constexpr Architecture rdna2{Vendor::amd, 10, 3};

void expect_all(std::string_view answer, Architecture gpu, std::initializer_list<std::string_view> kernels) {
  const TensorCoreRules rules;
  for (const std::string_view kernel : kernels)
    EXPECT_EQ(name_of(rules.judge(kernel, gpu)), answer) << kernel;
}

TEST(TensorCores, VendorKernelsThatNameTheirInstructionUseThem) {
  expect_all("yes", hopper,
             {
                 "volta_fp16_s884gemm_fp16_64x64_ldg8_f2f_nt",
                 "turing_fp16_s1688cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc_tn_v1",
                 "ampere_int32_i16832gemm_int8_128x64_ldg16_tn",
                 "sm80_xmma_gemm_f64f64_f64f64_f64_nn_n_tilesize64x64x16_tensor8x8x4_execute_kernel",
                 "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_warpgroupsize1x1x1_kernel",
                 "nvjet_tst_128x128_64x4_1x2_h_bz_coopA",
                 "nvjet_sm100_hsh_64x8_64x16_4x1_v_bz_splitK_TNT",
                 "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align4>(T1::Params)",
             });
}

TEST(TensorCores, VendorKernelsOnOrdinaryCoresDoNot) {
  expect_all("no", hopper,
             {
                 "ampere_sgemm_128x64_tn",
                 "volta_fp16_scudnn_fp16_128x64_relu_small_nn_v1",
                 "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize32x32x8_ffma_execute_kernel",
                 "void cutlass::Kernel2<cutlass_80_simt_sgemm_64x64_8x5_nt_align1>(T1::Params)",
                 "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, float>(Params)",
                 "void trsm_left_kernel<double, 256, 4>(double*)",
             });
}

TEST(TensorCores, HelpersNamedAfterATensorCoreKernelDoNot) {
  expect_all("no", hopper,
             {
                 "sm80_xmma_wgrad_implicit_gemm_f16f16_tensor16x8x16_execute_split_k_kernel",
                 "void xmma::gemm::split_k_kernel<xmma::Ampere_hmma_fp32_traits>(Params)",
                 "void cask_cudnn::reorderImma8816MatrixB(char*)",
                 "void flash::flash_fwd_splitkv_combine_kernel<Flash_fwd_kernel_traits<64>>(Params)",
                 "void flash::flash_bwd_dot_do_o_kernel<true, Flash_bwd_kernel_traits<64>>(Params)",
                 "void nchwToNhwcKernel<__half, __half, float>(int)",
             });
}

TEST(TensorCores, CutlassTemplatesAreJudgedByTheirArgumentsMangledOrNot) {
  expect_all(
      "yes", blackwell,
      {
          "void cutlass::Kernel<cutlass::gemm::kernel::Gemm<cutlass::gemm::warp::MmaTensorOp<int>>>(Params)",
          "void "
          "cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<cute::SM100_MMA_F16BF16_SS<int>>>()",
          "_ZN7cutlass6KernelINS_4gemm6kernel4GemmINS1_4warp11MmaTensorOpILi64EEEEEEEvNT_6ParamsE",
      });
  expect_all(
      "no", blackwell,
      {
          "void cutlass::Kernel<cutlass::gemm::kernel::Gemm<cutlass::gemm::warp::MmaSimt<int>>>(Params)",
          "_ZN7cutlass6KernelINS_4gemm6kernel4GemmINS1_4warp7MmaSimtILi64EEEEEEEvNT_6ParamsE",
      });
}

TEST(TensorCores, AttentionAndInferenceLibrariesUseThem) {
  expect_all("yes", blackwell,
             {
                 "void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<(int)64>>(Params)",
                 "void flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<Traits>(Params)",
                 "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<Loop>>>(P)",
                 "kernel_cutlass_kernel_flash_attncuteflash_fwd_sm100FlashAttentionForwardSm100_object_at_",
                 "cudnn_generated_fort_native_sdpa_sm100_flash_fprop_f16_knob_1",
                 "fmhaSm100fKernel_QkvBfloat16OBfloat16H64DenseVarSeqQ128Kv128",
                 "void flashinfer::BatchPrefillWithPagedKVCacheKernel<Traits>(Params)",
                 "bmm_Bfloat16_E2m1E2m1_Fp32_t128x8x256_s4_TN_sm100a",
                 "void marlin::Marlin<__half, 256>(int4 const*)",
                 "void deep_gemm::sm90_fp8_gemm_1d2d_impl<128u>(float*)",
             });
}

TEST(TensorCores, FloatAttentionNeedsAmpere) {
  expect_all("no", volta, {"fmha_cutlassF_f32_aligned_64x64_rf_sm70(Params)"});
  expect_all("yes", volta, {"fmha_cutlassF_f16_aligned_64x64_rf_sm70(Params)"});
  expect_all("yes", hopper, {"fmha_cutlassF_f32_aligned_64x64_rf_sm80(Params)"});
}

TEST(TensorCores, AmdMatrixCoresCount) {
  expect_all("yes", mi250,
             {
                 "attn_fwd",
                 "bwd_kernel_dk_dv.kd",
                 "Cijk_Alik_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1_SN",
                 "igemm_fwd_gtcx2_nhwc_fp16_bx0_ex1",
                 "_ZN2ck27kernel_gemm_xdl_cshuffle_v3ILi256EEEvv",
                 "_ZN7ck_tile6kentryILi256ELi2ENS_13FmhaFwdKernelIiEEEEvv",
                 "aiter::fmha_bwd_hd128_bf16_causal_a32",
             });
  expect_all("no", mi250,
             {
                 "bwd_preprocess",
                 "Cijk_Ailk_Bljk_SB_MT64x64x8_SN_AMAS3",
                 "Cijk_SB_BiasS_PostGSU16_VW4",
                 "igemm_fwd_gtc_nchw_fp32",
                 "naive_conv_ab_nonpacked_fwd_nchw_float_double_float",
                 "_ZN2ck27kernel_gemm_dl_multiple_d_xILi256EEEvv",
                 "_ZN7ck_tile6kentryILi1ENS_14Layernorm2dFwdIiEEEEvv",
                 "aiter::fmha_bwd_hd128_odo_bf16",
             });
}

TEST(TensorCores, FrameworkKernelsDoNot) {
  expect_all("no", hopper,
             {
                 "void at::native::vectorized_elementwise_kernel<4, at::native::AbsFunctor<float>>(int)",
                 "void at::native::(anonymous namespace)::cunn_SoftMaxForward<8, float>(float*)",
                 "void <unnamed>::softmax_warp_forward<float, (int)10>(T2 *)",
                 "_ZN2at6native13reduce_kernelILi512EEEvT0_",
                 "void cub::DeviceScanKernel<int>(int)",
                 "ncclDevKernel_AllReduce_Sum_f32_RING_LL(Args)",
                 "triton_per_fused_add_addmm_3",
                 "triton_poi_fused_flash_fwd_kernel_0",
             });
}

TEST(TensorCores, NamesThatDoNotTellAreUnknown) {
  expect_all("unknown", hopper,
             {
                 "",
                 "triton_",
                 "triton_tem_fused_addmm_0",
                 "attn_fwd",
                 "matmul_kernel",
                 "gemm_split_k_kernel",
                 "fused_softmax_linear",
                 "lstm_step",
                 "void summary<float>(float*)",
                 "Custom_Cijk_Alik_Bljk_F8BS_x",
             });
}

TEST(TensorCores, SomeGpusHaveNone) {
  expect_all("no", pascal, {"matmul_kernel", "triton_tem_fused_mm_0"});
  expect_all("no", rdna2, {"matmul_kernel", "attn_fwd"});
}

TEST(TensorCores, ATellingNameNeedsNoArchitecture) {
  for (const Architecture gpu : {Architecture{}, Architecture{Vendor::nvidia}}) {
    expect_all("yes", gpu, {"nvjet_hsh_64x64"});
    expect_all("no", gpu, {"volta_sgemm_64x64_nn"});
    expect_all("unknown", gpu, {"matmul_kernel"});
  }
}

}  // namespace
}  // namespace kprof
