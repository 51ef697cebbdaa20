#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "tests/support/arguments.h"

namespace kprof {
namespace {

std::string nones(int count) {
  return fmt::format("{}", fmt::join(std::vector<std::string>(count, "None"), " "));
}

// Most calls here have 4 heads and 2 of keys, each of 8 elements in bf16. So a pair is 2 * 4 * 16 FLOPs, a
// query with its result 4 * 16 * 2 bytes, and a key with its value 2 * 16 * 2.
constexpr Work work_of(std::int64_t pairs, std::int64_t queries, std::int64_t keys) {
  return {128 * pairs, 128 * queries + 64 * keys};
}

const std::string pool = " bf16[100,16,2,8] bf16[100,16,2,8] ";

std::string flash_3(int queries, int sequences, std::string_view longest, std::string_view mask) {
  return fmt::format("bf16[{},4,8]{}{} i32[{}] {} i32[{}] {} i32[{},20] {} 0.1 {}", queries, pool, nones(4),
                     sequences + 1, nones(3), sequences, longest, sequences, nones(8), mask);
}

/// A request of 3 new tokens after 2 cached ones, and two that decode with 7 and 9 keys.
const Batch mixed_step{.prefill = {1, 3, {{5, 9, 15}}}, .decode = {2, 2, {{16, 2, 16}}}};

TEST(CachedAttention, TheLongestSequenceBoundsPagedKeys) {
  for (const char* op : {"_vllm_fa3_C::fwd", "sgl_kernel::fwd", "flash_attn_3::_flash_attn_forward"}) {
    const Cost cost = cost_of(op, flash_3(3, 1, "3 10", "1 -1 -1 0."));
    EXPECT_EQ(cost.work, work_of(8 + 9 + 10, 3, 10)) << op;
    EXPECT_EQ(cost.accuracy, Accuracy::upper_bound);
  }
  EXPECT_EQ(
      cost_of("_vllm_fa2_C::varlen_fwd",
              "bf16[2,4,8]" + pool + "None i32[3] i32[3] i32[2] None i32[2,20] None 1 30 0. 0.1 0 1 -1 -1")
          .work,
      work_of(60, 2, 60));
}

TEST(CachedAttention, AWindowBoundsTheKeysThatAreRead) {
  EXPECT_EQ(cost_of("_vllm_fa3_C::fwd", flash_3(2, 2, "1 300", "1 4 0 0.")).work, work_of(10, 2, 10));
}

TEST(CachedAttention, ATableBoundsTheKeysUnlessItOutgrowsThePool) {
  EXPECT_EQ(cost_of("sgl_kernel::fwd", flash_3(2, 2, "1 None", "1 -1 -1 0")).work, work_of(640, 2, 640));
  EXPECT_EQ(no_cost_of("sgl_kernel::fwd", flash_3(6, 6, "1 None", "1 -1 -1 0")).reason,
            "the lengths of paged keys are data");
}

TEST(CachedAttention, TheStepGivesTheLengthsOfPaddedQueries) {
  const Cost cost = cost_of("_vllm_fa3_C::fwd", flash_3(8, 3, "3 300", "1 -1 -1 0."), {.batch = &mixed_step});
  EXPECT_EQ(cost.work, work_of(3 + 4 + 5 + 16, 5, 21));
  EXPECT_EQ(cost.accuracy, Accuracy::exact);
}

TEST(CachedAttention, ACallMayServeOnePhaseOfTheStep) {
  const std::string call = "bf16[2,4,8] u8[999] bf16[2,4,8]" + pool + "i32[3] i32[99999] i32[64]";
  const std::string_view op = "sglang_profiler::attention_paged_attention_ragged_7";
  EXPECT_EQ(cost_of(op, call, {.batch = &mixed_step}).work, work_of(16, 2, 16));
  EXPECT_EQ(no_cost_of(op, call).why, WhyNoCost::missing_argument);
}

TEST(CachedAttention, ACallWithoutThePrefixKeepsItsOwnLengths) {
  const Cost cost = cost_of("batch_prefill_with_kv_cache_dtype_q_bf16::ragged_run",
                            "? ? ? bf16[3,4,8] bf16[3,2,8] bf16[3,2,8] i32[2] i32[2] bf16[3,4,8] None 1 0 -1",
                            {.batch = &mixed_step});
  EXPECT_EQ(cost.work, work_of(6, 3, 3));
  EXPECT_EQ(cost.accuracy, Accuracy::exact);
}

TEST(CachedAttention, VllmsOwnOpNeedsTheStepAndCannotSeeAWindow) {
  const std::string_view op = "vllm::unified_attention_with_output";
  const std::string rest = "[8,4,8] bf16[8,2,8] bf16[8,2,8] bf16[8,4,8] None";
  const Cost cost = cost_of(op, "bf16" + rest, {.batch = &mixed_step});
  EXPECT_EQ(cost.work, work_of(28, 5, 21));
  EXPECT_EQ(cost.accuracy, Accuracy::upper_bound);
  EXPECT_EQ(cost_of(op, "f8e4m3" + rest, {.batch = &mixed_step}).work.bytes, 5 * 32 * (1 + 2) + 21 * 32);
  EXPECT_EQ(no_cost_of(op, "bf16" + rest).why, WhyNoCost::missing_argument);
}

TEST(CachedAttention, DecodeKernelsReadVllmsSplitLayout) {
  const std::string tensors = "bf16[2,4,8] bf16[100,2,2,16,4] bf16[100,2,8,16] 2 0.1 i32[2,20] i32[2] ";
  const std::string scratch = "bf16[2,4,8] f32[2,4,1] f32[2,4,1] bf16[2,4,1,8] ";
  EXPECT_EQ(cost_of("_C::paged_attention_v1", "bf16[2,4,8] " + tensors + "16 50").work, work_of(100, 2, 100));
  EXPECT_EQ(cost_of("_C::paged_attention_v2", scratch + tensors + "16 50").work, work_of(100, 2, 100));
  EXPECT_EQ(cost_of("_rocm_C::paged_attention", scratch + tensors + "None 16 50").work, work_of(100, 2, 100));
}

TEST(CachedAttention, FlashInferListsItsPagesInEitherLayout) {
  const auto decode = [](std::string_view cache, int layout) {
    return cost_of("batch_decode_with_kv_cache_dtype_q_bf16::run",
                   fmt::format("? ? ? bf16[2,4,8] {0} {0} i32[3] i32[5] i32[2] bf16[2,4,8] None {1} -1",
                               cache, layout))
        .work;
  };
  EXPECT_EQ(decode("bf16[100,16,2,8]", 0), work_of(80, 2, 80));
  EXPECT_EQ(decode("bf16[100,2,16,8]", 1), work_of(80, 2, 80));
  EXPECT_EQ(decode("f8e4m3[100,16,2,8]", 0).bytes, 2 * 128 + 80 * 32);
}

TEST(CachedAttention, AppendedKeysAreWrittenToTheRowsInUse) {
  const Cost cost =
      cost_of("_vllm_fa2_C::fwd_kvcache",
              "bf16[2,1,4,8] bf16[9,30,2,8] bf16[9,30,2,8] bf16[2,1,2,8] bf16[2,1,2,8] i32[2] None "
              "None i32[2] None None None None 0.1 1 -1 -1");
  EXPECT_EQ(cost.work, work_of(60, 2, 60 + 2));
}

TEST(CachedAttention, AitersDenseOpsCostWhatFlashAttentionsDo) {
  const std::string qkv = "bf16[1,3,4,8] bf16[1,3,2,8] bf16[1,3,2,8] ";
  EXPECT_EQ(cost_of("aiter::fmha_v3_fwd", qkv + "0. 0.1 1 -1 -1").work, work_of(6, 3, 3));
  EXPECT_EQ(cost_of("aiter::mha_bwd", "bf16[1,3,4,8] " + qkv + "? ? 0. 0.1 1 -1 -1").work.flops,
            2 * 6 * 4 * 40);
}

TEST(LatentAttention, OneCachedRowIsKeyAndValue) {
  // Two queries of 4 heads see 32 keys in all. A row has 16 latent elements and 4 rotated ones.
  const Work expected{2L * 32 * 4 * (20 + 16), 2L * (32 * 20 + 2 * 4 * (20 + 16))};
  for (const auto& [op, arguments] : {
           std::pair<std::string, std::string>{
               "batch_mla_attention_dtype_q_bf16::run",
               "? ? ? bf16[2,4,16] bf16[2,4,4] bf16[999,1,16] bf16[999,1,4] i32[32] bf16[2,4,16] None 0"},
           {"sgl_kernel::cutlass_mla_decode",
            "bf16[2,4,16] bf16[2,4,16] bf16[2,4,4] bf16[99,8,20] i32[2] i32[2,2]"},
           {"_flashmla_C::fwd_kvcache_mla", "bf16[2,1,4,20] bf16[99,8,1,20] None 16 i32[2] i32[2,2] 0.1 1"},
           {"_flashmla_C::sparse_prefill_fwd", "bf16[2,4,20] bf16[999,1,20] i32[2,1,16] 0.1 16"},
           {"vllm::rocm_aiter_mla_decode_fwd",
            "bf16[2,4,20] bf16[999,1,1,20] bf16[2,4,16] i32[3] 1 i32[3] i32[32]"},
           {"_vllm_fa3_C::fwd",
            "bf16[2,4,4] bf16[99,8,1,4] bf16[99,8,1,16] None None bf16[2,4,16] None i32[3] " + nones(3) +
                " i32[2] 1 16 i32[2,9] " + nones(8) + " 0.1 1 -1 -1"},
       }) {
    EXPECT_EQ(cost_of(op, arguments).work, expected) << op;
  }
}

TEST(CachedAttention, RefusesOperandsThatDoNotFit) {
  EXPECT_EQ(no_cost_of("aiter::pa_fwd_asm", "bf16[2,4,9]" + pool + "i32[2,3]").reason,
            "the query, key and value do not fit together");
  EXPECT_EQ(no_cost_of("aiter::pa_fwd_asm", "bf16[2,4,8]" + pool).reason, "its block table was not recorded");
  EXPECT_EQ(no_cost_of("vllm::unified_attention", "bf16[8,32] bf16[8,16] bf16[8,16]").reason,
            "the query is not [tokens, heads, size]");
  EXPECT_EQ(no_cost_of("_flashmla_C::fwd_kvcache_mla", "bf16[2,1,4,20] bf16[99,8,1,20] 21 i32[2,2]").reason,
            "the values are not a part of the keys");
}

}  // namespace
}  // namespace kprof
