#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/text.h"
#include "ops/catalog.h"
#include "ops/kernels/kernel_traits.h"
#include "ops/libraries/serving_tables.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

Work work_of(std::string_view op, std::string_view notation) {
  static const OpCatalog catalog;
  const Arguments arguments = arguments_from(notation);
  return std::get<Cost>(estimate(catalog.find(op), {op, &arguments})).work;
}

TEST(ServingRows, ANormCostsTheSameWhereverItsResultGoes) {
  const Work plain{8L * 32, 64 + 64 + 16};
  EXPECT_EQ(work_of("_C::rms_norm", "bf16[4,8] bf16[4,8] bf16[8] 0.1"), plain);
  EXPECT_EQ(work_of("aiter::rms_norm", "bf16[4,8] bf16[8] 0.1 0"), plain);
  const Work with_residual{9L * 32, 4 * 64 + 16};
  EXPECT_EQ(work_of("_C::fused_add_rms_norm", "bf16[4,8] bf16[4,8] bf16[8] 0.1"), with_residual);
  EXPECT_EQ(work_of("aiter::add_rmsnorm", "bf16[4,8] bf16[4,8] bf16[4,8] bf16[4,8] bf16[8]"), with_residual);
}

TEST(ServingRows, AQuantisingNormMayHaveAResidual) {
  const std::string call = "f8e4m3[4,8] bf16[4,8] bf16[8] f32[4,1] 0.1 None ";
  EXPECT_EQ(work_of("_C::rms_norm_dynamic_per_token_quant", call + "None"), (Work{256, 128}));
  EXPECT_EQ(work_of("_C::rms_norm_dynamic_per_token_quant", call + "bf16[4,8]"), (Work{288, 256}));
}

TEST(ServingRows, ActivationsAndQuantisersCountTheirResults) {
  EXPECT_EQ(work_of("_C::silu_and_mul", "bf16[4,8] bf16[4,16]"), (Work{32, 192}));
  EXPECT_EQ(work_of("sglang::_run_activation_inplace", "None bf16[4,16] bf16[4,8]"), (Work{32, 192}));
  EXPECT_EQ(work_of("_C::dynamic_scaled_int8_quant", "i8[4,8] f16[4,8] f32[4,1] None"), (Work{32, 112}));
  EXPECT_EQ(work_of("_C::scaled_fp4_quant", "bf16[4,16] f32[] 1"), (Work{64, 128 + 4 + 32 + 4}));
  EXPECT_EQ(work_of("_C::scaled_fp4_quant", "u8[4,8] bf16[4,16] i32[1,1] f32[]"),
            (Work{64, 128 + 4 + 32 + 4}));
  EXPECT_EQ(cost_of("_C::persistent_masked_m_silu_mul_quant", "bf16[2,4,16] i32[2] f8e4m3[2,4,8]").accuracy,
            Accuracy::upper_bound);
  EXPECT_EQ(no_cost_of("_C::silu_and_mul", "i32[4] 7").reason, "its input was not recorded");
}

TEST(ServingRows, RotationsAndCacheWritesTouchOnlyTheirPart) {
  EXPECT_EQ(work_of("_C::rotary_embedding", "i64[2] bf16[2,32] None 8 bf16[999,4] 1"),
            (Work{32, 128 + 16 + 16}));
  EXPECT_EQ(work_of("_C_cache_ops::concat_and_cache_mla", "bf16[2,16] bf16[2,4] u8[99,8,20] i64[2]"),
            (Work{0, 80 + 40 + 16}));
}

TEST(ServingRows, RoutersWriteTheirChoices) {
  EXPECT_EQ(work_of("_moe_C::topk_softmax", "f32[4,2] i32[4,2] i32[4,2] f32[4,8]"), (Work{160, 96 + 128}));
  EXPECT_EQ(work_of("sgl_kernel::moe_fused_gate", "f32[4,8] f32[8] 2 1 3"), (Work{32, 128 + 32 + 96}));
  EXPECT_EQ(work_of("TopK", "bf16[4,8] 2 1 1 1"), (Work{32, 64 + 32}));
  EXPECT_EQ(no_cost_of("TopK", "bf16[4,8] 2").why, WhyNoCost::unexpected_arguments);
}

TEST(ServingCollectives, TheMessageIsTheInputOrTheGatheredResult) {
  const auto message = [](std::string_view op, std::string_view call) {
    return std::get<Collective>(cost_of(op, call, {.world_size = 4}).problem);
  };
  const Collective all_reduce{CollectiveKind::all_reduce, 64, 4};
  EXPECT_EQ(message("sgl_kernel::all_reduce", "7 bf16[4,8] bf16[4,8] 7 999"), all_reduce);
  EXPECT_EQ(message("aiter::qr_all_reduce", "f32[1] 7 bf16[4,8] bf16[4,8] 0"), all_reduce);
  EXPECT_EQ(message("vllm::flashinfer_trtllm_fused_allreduce_norm", "bf16[4,8] bf16[4,8] bf16[8]"),
            all_reduce);
  EXPECT_EQ(message("vllm::all_gather", "bf16[4,8] -1 2 None"),
            (Collective{CollectiveKind::all_gather, 128, 2}));
  EXPECT_EQ(message("sglang::reg_all_gather_into_tensor", "bf16[8,8] bf16[4,8] None").bytes, 128);
}

TEST(ServingCollectives, AnUnlistedOneIsKnownByItsName) {
  EXPECT_EQ(find_op("sglang::push_all_reduce_residual_norm")->family, Family::communication);
  EXPECT_EQ(find_op("symm_mem::fused_matmul_reduce_scatter"), nullptr);
  EXPECT_EQ(find_op("mylib::all_reduce"), nullptr);
}

// Few sizes and mixed types, so that operands often fit together and the models get past their first checks.
RC_GTEST_PROP(ServingOps, NoOperandsGiveACrashOrANegativeCost, ()) {
  const auto size = rc::gen::weightedElement<std::int64_t>({{1, 0}, {4, 1}, {16, 2}, {1, 1LL << 40}});
  Arguments arguments;
  for (int i = 0; i < 28; ++i) {
    const Tensor tensor{*rc::gen::container<Shape>(*rc::gen::element(0U, 1U, 2U, 3U, 3U, 3U, 4U, 5U), size),
                        {},
                        *rc::gen::element(Dtype::bf16, Dtype::bf16, Dtype::i32, Dtype::u8)};
    const auto number = *rc::gen::element<std::int64_t>(-1, 0, 1, 2, INT64_MAX);
    arguments.items.push_back({*rc::gen::inRange(0, 8 + i) < 8 ? ArgumentValue(tensor) : number});
  }
  const Batch batch{.decode = {1, 1, {{5, 1, 5}}}};
  for (const auto table : {paged_attention_ops(), latent_attention_ops(), low_bit_gemm_ops(), expert_ops()}) {
    for (const OpSpec& spec : table) {
      const Estimate result =
          estimate(&spec, {split(spec.names, ' ').front(), &arguments}, {.batch = &batch});
      const auto* cost = std::get_if<Cost>(&result);
      if (cost) RC_ASSERT(std::min(cost->work.flops, cost->work.bytes).value() >= 0);
    }
  }
}

TEST(ServingKernels, Communication) {
  for (const char* kernel :
       {"void userbuffers_fp16_sum_inplace_gpu_rr_rs<8>(int)", "kuserbuffers_pushrecv(int)",
        "void quickreduce::allreduce_prototype_twoshot<half>()", "void deep_ep::intranode::dispatch<8>()",
        "void tensorrt_llm::kernels::oneShotAllReduceKernel<half>()", "void moeA2ADispatchKernel<8>()"})
    EXPECT_EQ(kernel_traits(kernel).family, Family::communication) << kernel;
  EXPECT_EQ(kernel_traits("userbuffers_fp16_sum_inplace_gpu_mc_ag").collective, CollectiveKind::all_gather);
  EXPECT_EQ(kernel_traits("void vllm::cross_device_reduce_2stage<half>()").collective,
            CollectiveKind::all_reduce);
  EXPECT_NE(kernel_traits("smallReduceKernel").family, Family::communication);
}

TEST(ServingKernels, WhatSortsTokensAndSumsPartsOnlyHelps) {
  for (const auto& [kernel, family] :
       {std::pair{"reduce_segments", Family::attention},
        {"void paged_attention_ll4mi_reduce_kernel<half>()", Family::attention},
        {"_finalize_matmul_scatter_bf16", Family::reduction},
        {"_moe_sum_reduce_kernel", Family::reduction},
        {"_combined_routing_compute", Family::index}}) {
    EXPECT_EQ(kernel_traits(kernel).family, family) << kernel;
    EXPECT_EQ(kernel_traits(kernel).role, KernelRole::helper) << kernel;
  }
  EXPECT_EQ(kernel_traits("fused_moe_kernel").role, KernelRole::main);
}

}  // namespace
}  // namespace kprof
