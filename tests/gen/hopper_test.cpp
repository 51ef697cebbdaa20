// The wgmma loop's ways to load, share and store, in the emulator.

#include "core/text.h"
#include "gen/reference/made_up_data.h"
#include "gen/run/operands.h"
#include "os/environment.h"
#include "tests/gen/hopper_cases.h"
#include "tests/gen/schedule_kinds.h"

namespace kprof::gen {
namespace {

class Hopper : public testing::TestWithParam<HopperCase> {};

TEST_P(Hopper, EqualsTheInterpreterUnderEachTiming) {
  const Kernel kernel = GetParam().kernel();
  EXPECT_TRUE(contains(kernel.body, GetParam().mark)) << to_text(kernel.schedule);
  EXPECT_EQ(mistake_of(kernel), "") << to_text(kernel.schedule);
}

INSTANTIATE_TEST_SUITE_P(, Hopper, testing::ValuesIn(hopper_cases()), testing::PrintToStringParamName());

/// KPROF_TEST_SEED and KPROF_TEST_DRAWS reach further.
TEST(HopperDrawn, ShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(parse_number<unsigned>(environment_value("KPROF_TEST_SEED")).value_or(1));
  for (int left = parse_number<int>(environment_value("KPROF_TEST_DRAWS")).value_or(12); left > 0; --left) {
    const Kernel kernel = draw_hopper_kernel(random);
    std::string mistake;
    EXPECT_EQ(error_of([&] { mistake = mistake_of(kernel); }), "no error") << kernel.heading;
    EXPECT_EQ(mistake, "") << kernel.heading;
  }
}

/// With KPROF_TEST_EVERY_SCHEDULE="OP PARAMS", it takes all the schedules of that op.
TEST(HopperSchedules, OfEachKindEqualTheInterpreter) {
  const std::string asked(environment_value("KPROF_TEST_EVERY_SCHEDULE"));
  const Program program =
      program_of(asked.empty() ? "matmul m=136,n=72,k=136,bias=1,residual=1,dtype=bf16" : asked);
  const Target target = parse_target("sm_90a");
  const Candidates all = list_schedules(program, target);
  const Candidates taken = asked.empty() ? one_of_each_kind(matching_schedules(all, "loop=wgmma")) : all;
  RecordProperty("schedules", static_cast<int>(taken.size()));
  for (const Candidate& each : taken)
    EXPECT_EQ(mistake_of(generate(program, target, each.schedule)), "") << to_text(each.schedule);
}

TEST(StreamK, IsOneKernelThatIsRightOnAnyNumberOfMultiprocessors) {
  const Kernel kernel = kernel_of("matmul m=130,n=72,k=456,dtype=f16", "sm_90a",
                                  "loop=wgmma,tile_m=64,tile_n=64,stream_k=4,cluster=0");
  EXPECT_EQ(kernel.launches.size(), 1U);
  Emulator emulator;
  for (const int multiprocessors : {1, 2, 4, 5, 6, 7, 13, 23, 24, 132}) {
    emulator.multiprocessors = multiprocessors;
    EXPECT_EQ(mistake_of(emulator, kernel), "") << multiprocessors;
  }
}

TEST(StreamK, LeavesItsWorkspaceReadyForOtherInputs) {
  const Kernel kernel = kernel_of("matmul m=8,n=64,k=512,constant_b=0,dtype=f16", "sm_90a",
                                  "loop=wgmma,tile_m=64,tile_n=64,stream_k=4");
  Emulator emulator;
  emulator.multiprocessors = 4;
  Operands operands(emulator, kernel.program);
  const Work run = emulator.load(kernel)(operands.arguments());
  for (const int seed : {1, 2}) {
    const std::vector<Array> inputs = make_inputs(kernel.program, Data::random, seed);
    operands.reset(inputs);
    run();
    EXPECT_TRUE(operands.outputs()[0].bytes == evaluate(emulator, kernel, inputs)[0].bytes);
  }
}

/// Each 1 + 3/4 ulp rounds up to 1 + 2^-10. Cut off, it would be 1.
TEST(Tf32, IsRoundedWhicheverWayItIsLoaded) {
  const auto first_result = [](const char* text, const char* schedule) {
    const Kernel kernel = kernel_of(text, "sm_90a", schedule);
    std::vector<Array> inputs = make_inputs(kernel.program, Data::random, 1);
    for (Array& input : inputs) {
      for (std::int64_t i = 0; i < input.size(); ++i) input.set(i, 1 + 0.75 * 0x1p-10);
    }
    Emulator emulator;
    return evaluate(emulator, kernel, inputs)[0].get(0);
  };
  constexpr double product = (1 + 0x1p-10) * (1 + 0x1p-10);
  for (const char* loop : {"loop=mma,pack=0", "loop=wgmma,pack=0"}) {
    EXPECT_EQ(first_result("matmul m=8,n=8,k=4,tb=1,dtype=tf32", loop), 4 * product) << loop;
    EXPECT_EQ(first_result("matmul m=8,n=8,k=4,dtype=tf32", loop), 4 * product) << loop;
    EXPECT_EQ(first_result("conv2d n=1,h=4,w=4,c=4,f=8,kh=2,kw=2,pad=1,dtype=tf32", loop), 4 * product)
        << loop;
  }
}

TEST(Epilogue, GuardsNoSumBeyondTheEdges) {
  const Kernel kernel = kernel_of(R"(
input A: f16[5, 8]  input B: f16[72, 8]  input T: f16[4]
output Y[i in 5, j in 72]: f16 = T[i32(sum(A[i, l] * B[j, l] for l in 8)) - 8]
)",
                                  "sm_90a", "loop=wgmma,tile_n=64,split=0");
  std::vector<Array> inputs = make_inputs(kernel.program, Data::small_integers, 1);
  for (Array& input : inputs) {
    for (std::int64_t i = 0; i < input.size(); ++i) input.set(i, 1);
  }
  Emulator emulator;
  EXPECT_EQ(evaluate(emulator, kernel, inputs)[0].get(5 * 72 - 1), 1);
}

TEST(Stem, OfScaledFp8IsRightUnderEachPacking) {
  const Program program = program_of(R"(
input X: f8e4m3[9, 9, 3]  input W: f8e4m3[8, 3, 3, 3] @constant  input S: f32[1] @constant
output Y[y in 7, x in 7, f in 8]: f32 = sum(X[y + r, x + s, c] * (S[0] * W[f, r, s, c]) for r in 3, s in 3, c in 3)
)");
  const Target target = parse_target("sm_90a");
  std::set<int> packings;
  for (const Candidate& candidate : matching_schedules(list_schedules(program, target), "loop=wgmma")) {
    if (packings.insert(candidate.schedule.pack).second) {
      EXPECT_EQ(mistake_of(generate(program, target, candidate.schedule)), "") << to_text(candidate.schedule);
    }
  }
  EXPECT_GE(packings.size(), 2U);
}

/// Tuning tables name it.
TEST(Im2col, LeavesTheCopyOfRaggedWindowsLegal) {
  EXPECT_EQ(mistake_of(kernel_of("conv2d n=2,h=1,w=100,c=4,f=64,kh=1,kw=3,stride=2,weights=hwio,dtype=f16",
                                 "sm_90a", "loop=wgmma,pack=1")),
            "");
}

TEST(Stem, KeepsANanOutOfTheWindowsThatLackIt) {
  const Kernel kernel =
      kernel_of("conv2d n=1,h=7,w=7,c=3,f=8,kh=3,kw=3,stride=2,dtype=f16", "sm_90a", "loop=wgmma,pack=2");
  std::vector<Array> inputs = make_inputs(kernel.program, Data::small_integers, 1);
  inputs[0].set(std::int64_t{3 * 7 + 3} * 3, NAN);  // only the middle window has this pixel
  Emulator emulator;
  const Array result = evaluate(emulator, kernel, inputs)[0];
  for (std::int64_t i = 0; i < result.size(); ++i) EXPECT_EQ(std::isnan(result.get(i)), i / 8 == 4) << i;
}

}  // namespace
}  // namespace kprof::gen
