// What the passes fuse, and that the result is still the interpreter's.

#include <fmt/ranges.h>

#include "core/text.h"
#include "gen/ir/build.h"
#include "gen/ir/linear.h"
#include "gen/lower/lower.h"
#include "os/environment.h"
#include "tests/gen/fused_cases.h"

namespace kprof::gen {
namespace {

class Fused : public testing::TestWithParam<FusedCase> {};

TEST_P(Fused, TakesItsKernelsAndSaysWhy) {
  const Lowered lowered = lower(program_of(GetParam().text), false, 2);
  EXPECT_EQ(std::ranges::count(lowered.nests, false, &Nest::prepares), GetParam().kernels)
      << to_text(lowered);
  EXPECT_TRUE(contains(fmt::to_string(fmt::join(lowered.notes, " ")), GetParam().note)) << to_text(lowered);
}

TEST_P(Fused, EqualsTheInterpreterOnTheCpu) { EXPECT_EQ(mistake_of(kernel_of(GetParam().text, "cpu")), ""); }

TEST_P(Fused, EqualsTheInterpreterEmulated) {
  EXPECT_EQ(mistake_of(kernel_of(GetParam().text, "sm_90a")), "");
}

INSTANTIATE_TEST_SUITE_P(, Fused, testing::ValuesIn(fused_cases()),
                         [](const auto& each) { return each.param.name; });

class DrawnFused : public testing::TestWithParam<const char*> {};

/// KPROF_TEST_SEED and KPROF_TEST_DRAWS reach further.
TEST_P(DrawnFused, ShapesTypesAndSchedulesEqualTheInterpreter) {
  const Target target = parse_target(GetParam(), 3);
  std::mt19937 random(parse_number<unsigned>(environment_value("KPROF_TEST_SEED")).value_or(1) * 1000 +
                      target.sm + static_cast<unsigned>(target.isa));
  for (int left = parse_number<int>(environment_value("KPROF_TEST_DRAWS")).value_or(9); left > 0; --left) {
    const std::string text = draw_fused_op(random);
    const Program program = program_of(text);
    const Candidates all = filtered(list_schedules(program, target), std::not_fn(&Candidate::is_last_resort));
    const Schedule schedule = all[random() % all.size()].schedule;
    std::string mistake;
    const std::string error =
        error_of([&] { mistake = mistake_of(for_this_cpu(generate(program, target, schedule))); });
    EXPECT_EQ(mistake + error, "no error") << text << " with " << to_text(schedule);
  }
}

INSTANTIATE_TEST_SUITE_P(, DrawnFused,
                         testing::Values("cpu-portable", "cpu-avx2", "cpu-avx512", "sm_75", "sm_80",
                                         "sm_90a"));

TEST(Fusion, LeavesAttentionNoMemoryForItsScores) {
  for (const char* target : {"cpu", "sm_90a"})
    EXPECT_LT(kernel_of("attention batch=1,heads=32,queries=4096,d=128,causal=1,dtype=bf16", target)
                  .workspace_bytes(),
              2 << 20);
}

TEST(Fusion, KeepsLowBitWeightsPacked) {
  for (const char* target : {"cpu", "sm_90a"})
    EXPECT_LT(kernel_of("quantized_matmul outer=1,n=4096,k=4096,dtype=f16", target).workspace_bytes(),
              4096 * 4096 * 0.6);
}

TEST(Fusion, FindsTheRangeOfKeysOfAWindow) {
  const Lowered lowered =
      lower(program_of("attention batch=1,heads=1,queries=100,d=8,causal=1,window=10"), false, 1);
  const Nest& nest = lowered.nests.at(0);
  for (const auto& [row, first, end] : {std::tuple(3, 0, 4), {50, 41, 51}}) {
    const Substitution place{{nest.rows.at(0)->id, index_constant(row)}};
    EXPECT_EQ(integer_of(substitute(nest.attention.first_key, place)), first);
    EXPECT_EQ(integer_of(substitute(nest.attention.end_key, place)), end);
  }
}

TEST(Fusion, LeavesAFewLongRowsToBeSplit) {
  const Lowered lowered = lower(program_of("softmax outer=2,n=1000000"), false, 132);
  EXPECT_EQ(
      lowered.notes,
      std::vector<std::string>{
          "Most, Total and Y are not fused, since their rows are too few to keep 132 processors busy."});
}

TEST(Fusion, TakesNoActivationAndNormForASoftmax) {
  const Lowered lowered = lower(program_of(R"(
      input X: f32[8, 8]  input W: f32[8, 8]
      stage H[i in 8, j in 8]: f32 = silu(sum(X[i, l] * W[j, l] for l in 8))
      stage S[i in 8]: f32 = sum(H[i, j] * H[i, j] for j in 8)
      output Y[i in 8, j in 8]: f32 = sum(H[i, l] / S[i] * W[j, l] for l in 8)
      )"),
                                false);
  EXPECT_EQ(lowered.notes, std::vector<std::string>());
}

TEST(Fusion, IsUndoneByKeepStages) {
  const Kernel kernel =
      kernel_of("attention batch=1,heads=1,queries=20,d=8,causal=1", "cpu", "keep_stages=1");
  EXPECT_GT(kernel.lowered.nests.size(), 3);
  EXPECT_EQ(mistake_of(kernel), "");
}

TEST(Fusion, SharedProductsCanBeSplit) {
  EXPECT_EQ(mistake_of(kernel_of("swiglu outer=3,n=36,k=1000,dtype=f16", "sm_80", "split=4")), "");
  EXPECT_EQ(mistake_of(kernel_of(R"(
      input X: f16[3, 1000]  input G: f16[20, 1000] @constant  input U: f16[40, 1000] @constant
      output A[i in 3, j in 20]: f16 = sum(X[i, l] * G[j, l] for l in 1000)
      output B[i in 3, j in 40]: f32 = relu(sum(X[i, l] * U[j, l] for l in 1000))
      )",
                                 "sm_80", "split=4")),
            "");
}

}  // namespace
}  // namespace kprof::gen
