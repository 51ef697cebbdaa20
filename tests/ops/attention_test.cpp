#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "ops/families/attention_mask.h"
#include "ops/params.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

constexpr std::string_view sdpa = "aten::scaled_dot_product_attention";

std::string thrice(const std::string& tensor) { return tensor + " " + tensor + " " + tensor + " "; }

TEST(Attention, GroupedQueriesReadEachKeyOnce) {
  const Cost cost = cost_of(sdpa, "bf16[1,32,128,64] bf16[1,8,128,64] bf16[1,8,128,64] None 0. 0 None 1");
  EXPECT_EQ(cost.work, (Work{134217728, 1310720}));
  EXPECT_EQ(params_text(cost), "heads=32,kv_heads=8,sq=128,sk=128,d=64,dtype=bf16");
}

TEST(Attention, ACausalMaskKeepsTheDiagonalAndWhatLiesBelow) {
  EXPECT_EQ(cost_of(sdpa, thrice("f16[1,8,128,64]") + "None 0. 1").work.flops, 16908288);
}

TEST(Attention, EachBackendAlignsAnUnequalMaskItsOwnWay) {
  const std::string qkv = "f16[1,4,1,8] f16[1,10,1,8] f16[1,10,1,16] ";
  EXPECT_EQ(cost_of("aten::_flash_attention_forward", qkv + "None None 4 10 0. 1").work.flops, 1632);
  EXPECT_EQ(cost_of("aten::_efficient_attention_forward", qkv + "None None None None None 0. 2").work.flops,
            1632);
  EXPECT_EQ(cost_of("aten::_efficient_attention_forward", qkv + "None None None None None 0. 1").work.flops,
            480);
  EXPECT_EQ(cost_of("aten::_efficient_attention_forward", qkv + "None None None None None 0. 0").work.flops,
            1920);
}

TEST(Attention, EveryBackendCostsTheSame) {
  const std::string heads_first = thrice("f16[2,5,9,4]");
  const std::string sequence_first = thrice("f16[2,9,5,4]");
  for (const auto& [op, arguments] :
       {std::pair{"aten::_scaled_dot_product_flash_attention", heads_first + "0. 0 0 None"},
        {"aten::_scaled_dot_product_flash_attention_for_cpu", heads_first + "0. 0 None None"},
        {"aten::_scaled_dot_product_efficient_attention", heads_first + "None 0 0. 0 None"},
        {"aten::_scaled_dot_product_cudnn_attention", heads_first + "None 0 0. 0 0 None"},
        {"aten::_flash_attention_forward", sequence_first + "None None 9 9 0. 0"}}) {
    const Cost cost = cost_of(op, arguments);
    EXPECT_EQ(cost.work, (Work{12960, 2880})) << op;
    EXPECT_EQ(cost.accuracy, Accuracy::exact) << op;
  }
}

TEST(Attention, BackwardIsFiveProductsWhereForwardIsTwo) {
  const std::string tensor = "f16[2,9,5,4] ";
  const Cost cost = cost_of("aten::_flash_attention_backward",
                            thrice(tensor) + tensor + tensor + "f32[2,5,9] None None 9 9 0. 0");
  EXPECT_EQ(cost.work, (Work{32400, 5760}));
}

TEST(Attention, ABackendThatIsNotListedIsNotZero) {
  const Cost cost = cost_of("aten::_scaled_dot_product_novel_attention", thrice("f16[1,12,64,64]"));
  EXPECT_EQ(cost.work.flops, 12582912);
  EXPECT_EQ(cost.accuracy, Accuracy::assumed);
}

TEST(Attention, PackedSequencesGiveAnUpperBound) {
  const Cost cost =
      cost_of("aten::_flash_attention_forward", thrice("f16[100,2,8]") + "i32[5] i32[5] 40 40 0. 0");
  EXPECT_EQ(cost.accuracy, Accuracy::upper_bound);
  EXPECT_EQ(cost.work.flops, 64 * (2 * 40 * 40 + 20 * 20));
}

TEST(Attention, PackedSequencesObeyTheMaskAndTheWindowInEveryBackend) {
  const std::string qkv = thrice("f16[120,2,8]");
  const std::string batch = thrice("f16[1,120,2,8]");
  const std::string packing = "i32[9] i32[9] 40 40 0. ";
  constexpr int causal = 3 * (40 * 41 / 2);
  constexpr int windowed = 3 * (40 * 10 - 45);
  for (const auto& [op, arguments, flops] : std::vector<std::tuple<const char*, std::string, int>>{
           {"aten::_flash_attention_forward", qkv + packing + "1", 64 * causal},
           {"aten::_flash_attention_forward", qkv + packing + "1 0 None 9 0 None None", 64 * windowed},
           {"aten::_flash_attention_backward", fmt::format("? {}? ? {}1 ? ? None 9 0", qkv, packing),
            160 * windowed},
           {"aten::_efficient_attention_forward", fmt::format("{}None {}1 0 None None 10", batch, packing),
            64 * windowed},
           {"aten::_cudnn_attention_forward", qkv + "None i32[9] i32[9] 40 40 0 0. 1 0 None", 64 * causal},
           {"FlashAttnVarlenQKVPackedFunc", "f16[120,3,2,8] i32[9] 40 0. None 1 [9,0]", 64 * windowed}}) {
    const Cost cost = cost_of(op, arguments);
    EXPECT_EQ(cost.work.flops, flops) << op;
    EXPECT_EQ(cost.accuracy, Accuracy::upper_bound) << op;
  }
}

TEST(Attention, AWindowThatTheProfilerDroppedLeavesABound) {
  const std::string start = thrice("f16[1,64,2,8]") + "0. None 1 ";
  EXPECT_EQ(cost_of("FlashAttnFunc", start + "None").accuracy, Accuracy::upper_bound);
  EXPECT_EQ(cost_of("FlashAttnFunc", start + "[-1,-1]").accuracy, Accuracy::exact);
}

Count best_packing(int sequences, PackedTokens queries, PackedTokens keys, const AttentionMask& mask) {
  Count best;
  for (std::int64_t q = 0; sequences > 0 && q <= std::min(queries.total, queries.longest); ++q) {
    for (std::int64_t k = 0; k <= std::min(keys.total, keys.longest); ++k) {
      best = std::max(
          best, kept_pairs(q, k, mask) + best_packing(sequences - 1, {queries.total - q, queries.longest},
                                                      {keys.total - k, keys.longest}, mask));
    }
  }
  return best;
}

RC_GTEST_PROP(AttentionMask, NoPackingExceedsTheBoundAndOneReachesItForCausalSelfAttention,
              (bool from_bottom_right, bool has_left_edge, bool has_right_edge)) {
  const auto length = rc::gen::inRange<std::int64_t>(1, 7);
  const auto tokens = [&] {
    const std::int64_t longest = *length;
    return PackedTokens{longest + *rc::gen::inRange<std::int64_t>(0, 12), longest};
  };
  const int sequences = *rc::gen::inRange(1, 4);
  const PackedTokens queries = tokens();
  const PackedTokens keys = tokens();
  AttentionMask mask;
  if (from_bottom_right) mask.corner = AttentionMask::Corner::bottom_right;
  if (has_left_edge) mask.behind = *length - 1;
  if (has_right_edge) mask.ahead = *length - 1;
  RC_ASSERT(most_packed_pairs(sequences, queries, keys, mask).value() >=
            best_packing(sequences, queries, keys, mask).value());
  mask.ahead = 0;
  RC_ASSERT(most_packed_pairs(sequences, queries, queries, mask).value() ==
            best_packing(sequences, queries, queries, mask).value());
}

RC_GTEST_PROP(AttentionMask, AgreesWithTestingEveryPair,
              (bool from_bottom_right, bool has_left_edge, bool has_right_edge)) {
  const auto length = rc::gen::inRange<std::int64_t>(0, 15);
  const std::int64_t queries = *length;
  const std::int64_t keys = *length;
  AttentionMask mask;
  if (from_bottom_right) mask.corner = AttentionMask::Corner::bottom_right;
  if (has_left_edge) mask.behind = *length;
  if (has_right_edge) mask.ahead = *length;

  std::multiset<std::int64_t> seen;
  for (std::int64_t q = 0; q < queries; ++q) {
    const std::int64_t diagonal = from_bottom_right ? q + keys - queries : q;
    for (std::int64_t k = 0; k < keys; ++k) {
      if (k >= diagonal - mask.behind.value_or(99) && k <= diagonal + mask.ahead.value_or(99)) seen.insert(k);
    }
  }
  RC_ASSERT(kept_pairs(queries, keys, mask).value() == std::ssize(seen));
  RC_ASSERT(visible_keys(queries, keys, mask) == std::ssize(std::set(seen.begin(), seen.end())));
}

TEST(AttentionMask, GivesTheExamplesInItsHeader) {
  const AttentionMask left{AttentionMask::Corner::top_left, 1, 0};
  const AttentionMask right{AttentionMask::Corner::bottom_right, 1, 0};
  EXPECT_EQ(kept_pairs(3, 5, left), 5);
  EXPECT_EQ(visible_keys(3, 5, left), 3);
  EXPECT_EQ(kept_pairs(3, 5, right), 6);
  EXPECT_EQ(visible_keys(3, 5, right), 4);
  EXPECT_EQ(most_packed_pairs(3, {10, 4}, {10, 4}, {}), 36);
}

}  // namespace
}  // namespace kprof
