// The fused CUDA loops, in the forms that small drawn problems seldom reach.

#include "core/text.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

struct Scheduled : Case {
  const char* schedule;
  const char* in_source = "";  ///< Shows that it takes the path that it is meant to.
  const char* target = "sm_80";
};

std::vector<Scheduled> row_cases() {
  return {
      {{"parts_of_a_warp", "layer_norm outer=37,n=24,dtype=f16"}, "tile_n=16", "keeps = true"},
      {{"several_warps", "softmax outer=3,n=2100"}, "tile_n=512", "keeps = true"},
      {{"too_long_to_keep", "layer_norm outer=2,n=2501"}, "tile_n=128", "width = 1", "sm_75"},
      {{"recomputed", "softmax outer=2,n=5000,dtype=bf16"}, "tile_n=256", "keeps = false"},
  };
}

/// Each of its operands is stored transposed.
constexpr const char* turned_attention = R"(
    input Q: f16[40, 72]  input K: f16[40, 152]  input V: f16[24, 152]
    stage S[i in 72, j in 152]: f32 = sum(Q[l, i] * K[l, j] for l in 40) / 8
    stage M[i in 72]: f32 = max(S[i, j] for j in 152)
    stage T[i in 72]: f32 = sum(exp(S[i, j] - M[i]) for j in 152)
    stage P[i in 72, j in 152]: f16 = exp(S[i, j] - M[i]) / T[i]
    output O[i in 72, e in 24]: f16 = sum(P[i, j] * V[e, j] for j in 152)
    )";

/// With a mask and lengths that are data, a soft cap, and a second output for each row.
constexpr const char* masked_attention = R"(
    input Q: bf16[3, 21, 32]  input K: bf16[3, 131, 32]  input V: bf16[3, 131, 32]
    input Keep: i8[21, 131]  input Length: u8[3]
    stage S[h in 3, i in 21, j in 131]: f32 = sum(Q[h, i, l] * K[h, j, l] for l in 32)
    stage A[h in 3, i in 21, j in 131]: f32 =
        9 * tanh(S[h, i, j] / 9) if Keep[i, j] >= 0 and j < 40 * h + Length[h] else -inf
    stage M[h in 3, i in 21]: f32 = max(A[h, i, j] for j in 131)
    output T[h in 3, i in 21]: f32 = sum(exp(A[h, i, j] - M[h, i]) for j in 131)
    stage P[h in 3, i in 21, j in 131]: bf16 = exp(A[h, i, j] - M[h, i]) / T[h, i]
    output O[h in 3, i in 21, e in 32]: bf16 = sum(P[h, i, j] * V[h, j, e] for j in 131)
    )";

std::vector<Scheduled> attention_cases() {
  return {
      {{"two_fragments_of_rows", "attention batch=1,heads=1,queries=200,d=48,causal=1,dtype=f16"},
       "loop=attention_mma,tile_m=128,warps_m=4,split=0"},
      {{"the_largest_head", "attention batch=1,heads=1,queries=20,keys=70,d=256,dtype=bf16"},
       "loop=attention_mma,tile_m=64,tile_k=64,split=0",
       "",
       "sm_86"},
      {{"several_tiles_of_columns", "attention batch=1,heads=1,queries=5,keys=70,d=72,dv=328,dtype=f16"},
       "loop=attention_mma,tile_n=192"},
      {{"a_last_band_of_batches", "attention batch=11,heads=1,queries=20,d=8,causal=1,dtype=f16"},
       "loop=attention_mma,tile_m=16"},
      {{"split_keys_in_a_window",
        "attention batch=1,heads=4,kv_heads=1,queries=2,keys=1100,d=16,causal=1,window=200,dtype=bf16"},
       "loop=attention_mma,tile_m=16,tile_k=64,split=8"},
      {{"split_rows_without_keys", "attention batch=1,heads=1,queries=150,keys=130,d=8,causal=1"},
       "loop=attention,tile_k=32,split=2"},
      {{"keys_that_end_between_panels", "attention batch=1,heads=1,queries=16,keys=192,d=64,dtype=f16"},
       "loop=attention_mma,tile_k=128,split=0"},
      {{"turned_operands", turned_attention}, "loop=attention_mma,split=0"},
      {{"turned_operands_by_fma", turned_attention}, "loop=attention,split=0", "", "sm_75"},
      {{"masks_from_data", masked_attention}, "loop=attention_mma,tile_m=32,tile_k=64"},
      {{"wide_by_fma", "attention batch=1,heads=1,queries=9,keys=40,d=100,dv=300"}, "loop=attention"},
  };
}

/// 5 rows of 192 by 40 columns of `weight`, in bf16.
std::string product_with(std::string_view inputs, std::string_view weight) {
  return fmt::format(
      "input X: bf16[5, 192]  input S: f32[40, 6] @constant  {}\n"
      "output Y[i in 5, j in 40]: f32 = sum(X[i, l] * ({} * S[j, l // 32]) for l in 192)\n",
      inputs, weight);
}

std::vector<Scheduled> decode_cases() {
  return {
      {{"many_rows", "quantized_matmul outer=70,n=130,k=192,group=64,bias=1,dtype=f16"},
       "loop=decode_mma,tile_m=64,tile_n=128,warps_k=1,split=0",
       "= Decoding::near_offset"},
      {{"a_ring_and_a_split", "quantized_matmul outer=1,n=20,k=4200,zeros=1,dtype=bf16"},
       "loop=decode_mma,tile_n=32,stages=3,split=2",
       "= Decoding::far_offset"},
      {{"two_bits", "quantized_matmul outer=9,n=50,k=1100,format=int2,group=48,zeros=1,dtype=f16"},
       "loop=decode_mma,warps_n=2,split=0",
       "= Decoding::near_offset"},
      {{"two_bits_that_end_between_lines", "quantized_matmul outer=8,n=16,k=192,format=int2,dtype=bf16"},
       "loop=decode_mma"},
      {{"eight_bits_in_bf16", "quantized_matmul outer=3,n=24,k=200,format=int8,group=16,dtype=bf16"},
       "loop=decode_mma",
       "= Decoding::general"},
      {{"fp4", "quantized_matmul outer=3,n=24,k=160,format=fp4,group=32,dtype=f16"},
       "loop=decode_mma",
       "= Decoding::table"},
      {{"signed_codes", product_with("input Q: i8[40, 192] @constant", "(Q[j, l] >> 4)")},
       "loop=decode_mma",
       "is_signed = true"},
      {{"levels_in_memory",
        product_with("input Q: u8[40, 192] @constant  input Levels: bf16[16]", "Levels[Q[j, l] & 15]")},
       "loop=decode_mma",
       "= Decoding::table"},
      {{"rounded_with_a_minimum", product_with("input Q: u8[40, 192] @constant  input Low: f32[40, 2]",
                                               "bf16((Q[j, l] & 15) + Low[j, l // 96])")},
       "loop=decode_mma",
       "= Decoding::general"},
      {{"inexact_levels_leave_tensor_cores",
        product_with("input Q: u8[40, 192] @constant", "nf4(Q[j, l] & 15)")},
       "pack=1",
       "run_decode_fma<"},
      {{"batches_of_weights", R"(
         input X: f16[2, 3, 64]  input Q: i8[2, 64, 24] @constant  input S: f16[2, 24] @constant
         output Y[b in 2, i in 3, j in 24]: f32 = sum(X[b, i, l] * (Q[b, l, j] * S[b, j]) for l in 64)
         )"},
       "loop=decode_mma"},
      {{"a_split_by_fma", "quantized_matmul outer=11,n=70,k=1100,format=nf4,group=64,dtype=f16"},
       "loop=decode,tile_m=8,warps_n=4,split=2",
       "",
       "sm_75"},
  };
}

class CudaLoop : public testing::TestWithParam<Scheduled> {};

TEST_P(CudaLoop, EqualsTheInterpreter) {
  const Kernel kernel = kernel_of(GetParam().text, GetParam().target, GetParam().schedule);
  EXPECT_TRUE(contains(kernel.body, GetParam().in_source));
  EXPECT_EQ(mistake_of(kernel), "");
}

const auto name_of_case = [](const auto& each) { return each.param.name; };
INSTANTIATE_TEST_SUITE_P(Rows, CudaLoop, testing::ValuesIn(row_cases()), name_of_case);
INSTANTIATE_TEST_SUITE_P(Attention, CudaLoop, testing::ValuesIn(attention_cases()), name_of_case);
INSTANTIATE_TEST_SUITE_P(Decode, CudaLoop, testing::ValuesIn(decode_cases()), name_of_case);

TEST(CudaLoops, AreRightWithTheIndicesOfHugeTensors) {
  for (const char* text :
       {"softmax outer=5,n=300", "attention batch=1,heads=2,queries=70,d=16,causal=1,dtype=f16",
        "quantized_matmul outer=3,n=20,k=256,dtype=f16"}) {
    Kernel kernel = kernel_of(text, "sm_80");
    constexpr std::string_view narrow = "Index = int";
    kernel.body.replace(kernel.body.find(narrow), narrow.size(), "Index = long long");
    EXPECT_EQ(mistake_of(kernel), "") << text;
  }
}

TEST(CudaSwiglu, IsLoadedByTmaFromWeightsThatAreInterleavedOnce) {
  const Kernel kernel = kernel_of("swiglu outer=4096,n=14336,k=4096,dtype=bf16", "sm_90a");
  ASSERT_EQ(transformed(kernel.launches, &LaunchConfig::prepares), (std::vector{true, false}));
  EXPECT_EQ(transformed(kernel.launches[1].maps, &TensorMap::rank), (std::vector{3, 3, 0, 0}));
}

TEST(CudaNotes, SayWhatKeepsHalfPrecisionFromTensorCores) {
  std::string unrounded = turned_attention;
  unrounded.replace(unrounded.find("f16 = exp"), 3, "f32");
  EXPECT_TRUE(contains(kernel_of(unrounded, "sm_80").heading, "its softmax is not rounded to f16"));
  EXPECT_TRUE(contains(
      kernel_of(product_with("input Q: u8[40, 192] @constant", "nf4(Q[j, l] & 15)"), "sm_80").heading,
      "are not exact in bf16"));
}

TEST(CudaAttention, SplitsTheKeysOfALoneQuery) {
  EXPECT_GT(kernel_of("attention batch=1,heads=32,kv_heads=8,queries=1,keys=8192,d=128,dtype=bf16", "sm_90a")
                .schedule.split,
            1);
}

}  // namespace
}  // namespace kprof::gen
