// Generated code against the interpreter.

#include <cmath>

#include "core/text.h"
#include "gen/reference/verify.h"
#include "gen/run/operands.h"
#include "os/environment.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

class EveryOp : public testing::TestWithParam<Case> {};

TEST_P(EveryOp, EqualsTheInterpreterOnTheCpuAndEmulated) {
  EXPECT_EQ(mistake_of(kernel_of(GetParam().text, "cpu")), "");
  EXPECT_EQ(mistake_of(kernel_of(GetParam().text, "sm_80")), "");
  const Kernel usual = kernel_of(GetParam().text, "sm_90a");
  const bool has_tensor_cores =
      usual.schedule.main_loop() == Loop::mma || usual.schedule.main_loop() == Loop::wgmma;
  EXPECT_EQ(mistake_of(has_tensor_cores ? kernel_of(GetParam().text, "sm_90a", "loop=wgmma") : usual), "");
}

INSTANTIATE_TEST_SUITE_P(, EveryOp, testing::ValuesIn(all_cases()), testing::PrintToStringParamName());

class Drawn : public testing::TestWithParam<const char*> {};

/// KPROF_TEST_SEED and KPROF_TEST_DRAWS reach further.
TEST_P(Drawn, ShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(parse_number<unsigned>(environment_value("KPROF_TEST_SEED")).value_or(1) * 100 +
                      parse_target(GetParam()).sm);
  for (int left = parse_number<int>(environment_value("KPROF_TEST_DRAWS")).value_or(10); left > 0; --left) {
    const Kernel kernel = for_this_cpu(draw_kernel(random, GetParam()));
    std::string mistake;
    const std::string error = error_of([&] { mistake = mistake_of(kernel); });
    EXPECT_EQ(mistake + error, "no error") << kernel.heading.substr(0, kernel.heading.find("//\n"));
  }
}

INSTANTIATE_TEST_SUITE_P(, Drawn,
                         testing::Values("cpu-portable", "cpu-avx2", "cpu-avx512", "cpu-avx512-bf16", "sm_75",
                                         "sm_80", "sm_90a"));

Array array_of(Type type, Shape shape, std::initializer_list<double> values) {
  Array array(type, std::move(shape));
  for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, values.begin()[i % std::ssize(values)]);
  return array;
}

/// The traps of the reference ops, on real code and in the emulator.
class Trap : public testing::TestWithParam<const char*> {
 protected:
  static std::vector<double> run(const std::string& text, const std::vector<Array>& inputs) {
    const Kernel kernel = kernel_of(text, GetParam());
    const auto device = kernel.target.is_gpu() ? std::make_unique<Emulator>() : open_device(kernel.target);
    const Array output = evaluate(*device, kernel, inputs).front();
    std::vector<double> values(output.size());
    for (std::int64_t i = 0; i < output.size(); ++i) values[i] = output.get(i);
    return values;
  }
  using Values = std::vector<double>;
};

TEST_P(Trap, BetaZeroIgnoresNanInC) {
  const Array ones = array_of(Type::f32, {2, 2}, {1});
  EXPECT_EQ(run("addmm m=2,n=2,k=2,beta=0,alpha=3", {array_of(Type::f32, {2}, {NAN}), ones, ones}),
            Values(4, 6));
}

TEST_P(Trap, SlicedMatmulSumsEveryKAndKeepsTheRest) {
  const Array ones = array_of(Type::f32, {3, 3}, {1});
  EXPECT_EQ(run("sliced_matmul m=3,n=3,k=3,box=1,3,0,1,0,2", {ones, ones, array_of(Type::f32, {3, 3}, {7})}),
            (Values{7, 9, 9, 7, 7, 7, 7, 7, 7}));
}

TEST_P(Trap, HalfPrecisionConvolutionsSumInF32) {
  // An f16 sum of ones would stop at 2048.
  EXPECT_EQ(run("conv2d n=1,h=3,w=3,c=512,f=2,kh=3,kw=3,dtype=f16",
                {array_of(Type::f16, {1, 3, 3, 512}, {1}), array_of(Type::f16, {2, 3, 3, 512}, {1})}),
            Values(2, 4608));
}

TEST_P(Trap, GatherNamesAnIndexThatIsOutOfRange) {
  for (const int index : {4, -1, INT32_MAX, INT32_MIN}) {
    const std::vector inputs{array_of(Type::f32, {4, 2}, {1}),
                             array_of(Type::i32, {3}, {0, static_cast<double>(index), 3})};
    EXPECT_EQ(error_of([&] { run("gather shape=4,2,count=3", inputs); }),
              fmt::format("index {} is out of range for axis 0 of Params, which has size 4", index));
  }
  EXPECT_EQ(error_of([&] {
              run("gather shape=1,count=1", {array_of(Type::f32, {1}, {1}), array_of(Type::i32, {1}, {1})});
            }),
            "index 1 is out of range for axis 0 of Params, which has size 1");
}

TEST_P(Trap, ElemanyWritesZeroAndDoesNotCountNan) {
  Array input = array_of(Type::f32, {1024, 512}, {NAN, -1, 0});
  EXPECT_EQ(run("elemany shape=1024,512", {input}), Values{0});
  input.set(input.size() - 1, 1e-40);
  EXPECT_EQ(run("elemany shape=1024,512", {input}), Values{1});
}

TEST_P(Trap, TheArmThatIsNotTakenDoesNotLoad) {
  EXPECT_EQ(run("input X: f32[2]  input I: i32[3]  output Y[i in 3]: f32 = X[I[i]] if I[i] < 2 else 5\n",
                {array_of(Type::f32, {2}, {8, 9}), array_of(Type::i32, {3}, {1, 1e9, 0})}),
            (Values{9, 5, 8}));
}

TEST_P(Trap, AnIndexIsGuardedEvenIfTheStageThatItReadsIgnoresIt) {
  const std::vector inputs{array_of(Type::i32, {2}, {1, 7})};
  EXPECT_EQ(error_of([&] {
              run("input I: i32[2]  stage S[j in 4]: f32 = 1  output Y[i in 2]: f32 = S[I[i]]\n", inputs);
            }),
            "index 7 is out of range for axis 0 of S, which has size 4");
}

TEST_P(Trap, MovedDataKeepsEveryBit) {
  Array all(Type::f16, {1, 1, 1, 2048, 32});
  for (std::size_t i = 0; i < all.bytes.size(); ++i)
    all.bytes[i] = static_cast<std::byte>(i / 2 >> i % 2 * 8);
  const Kernel kernel = kernel_of("nc1hwc0_to_nchw n=1,c1=1,h=1,w=2048,c0=32,dtype=f16", GetParam());
  const auto device = kernel.target.is_gpu() ? std::make_unique<Emulator>() : open_device(kernel.target);
  const Array output = evaluate(*device, kernel, std::span(&all, 1)).front();
  for (std::size_t i = 0; i < all.bytes.size(); ++i)
    ASSERT_EQ(output.bytes[(i / 2 % 32 * 2048 + i / 64) * 2 + i % 2], all.bytes[i]);
}

TEST_P(Trap, ConversionsAndFunctionsHoldOverTheWholeRange) {
  Array input(Type::f32, {1 << 13});
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const double wide = std::bit_cast<float>(static_cast<std::uint32_t>(i << 19 | i % 3 << 12 | i % 5 << 15));
    input.set(i, i % 7 == 3 ? static_cast<double>(i - 4096) / 400 : wide);
  }
  std::string text = "input X: f32[8192]";
  for (const char* function : {"f16", "bf16", "f8e4m3", "f8e5m2", "i32", "i8", "u32", "u16", "u8", "sin",
                               "cos", "exp", "log", "sqrt", "tanh", "erf", "relu"})
    text += fmt::format(" output Of_{0}[i in 8192]: f32 = {0}(X[i])", function);
  const Kernel kernel = kernel_of(text + " output Half[i in 8192]: f16 = X[i]\n", GetParam());
  const auto device = kernel.target.is_gpu() ? std::make_unique<Emulator>() : open_device(kernel.target);
  const std::span inputs(&input, 1);
  EXPECT_EQ(Expectation(kernel.program, inputs, INT32_MAX).compare(evaluate(*device, kernel, inputs)).mistake,
            "");
}

INSTANTIATE_TEST_SUITE_P(, Trap, testing::Values("cpu", "sm_90a"));

TEST(Schedules, SplitAndPackedOnesAreRight) {
  EXPECT_EQ(mistake_of(kernel_of("matmul m=20,n=70,k=1000,bias=1,act=relu,dtype=f16", "sm_80", "split=4")),
            "");
  EXPECT_EQ(mistake_of(kernel_of("matmul batch=2,m=70,n=70,k=523,ta=1,dtype=i8", "sm_90a",
                                 "loop=wgmma,split=2,pack=1")),
            "");
  EXPECT_EQ(mistake_of(kernel_of("conv2d n=1,h=9,w=9,c=3,f=8,kh=5,kw=5,pad=2,dtype=f16", "sm_80", "pack=1")),
            "");
  EXPECT_EQ(
      mistake_of(kernel_of("conv2d n=1,h=9,w=9,c=3,f=8,kh=5,kw=5,pad=2", "cpu", "keep_stages=1,pack=0")), "");
  EXPECT_EQ(
      mistake_of(kernel_of("conv2d n=1,h=4,w=4,c=256,f=20,kh=3,kw=3,pad=1", "cpu", "pack=0,tile_k=128")), "");
}

TEST(Schedules, PairedOnesAreRightAtAnOddDepth) {
  for (const char* text : {"matmul m=37,n=50,k=301,dtype=bf16", "matmul m=37,n=50,k=301,ta=1,tb=1,dtype=i8",
                           "conv2d n=1,h=6,w=6,c=5,f=20,kh=3,kw=3,pad=1,dtype=bf16"}) {
    Kernel kernel = kernel_of(text, "cpu-avx512-bf16", "pack=2");
    if (runs_here(kernel.target)) {
      EXPECT_EQ(mistake_of(kernel), "") << text;
    }
    kernel.target = {};
    EXPECT_EQ(mistake_of(kernel), "") << text;
  }
}

/// Without the instructions they are only assembled, and the results are those of their stand-in.
TEST(Schedules, VnniTakesFourBytesAtOnce) {
  for (const auto& [target, text] : {std::pair("cpu-avx2-vnni", "matmul m=8,n=20,k=5001,dtype=i8"),
                                     {"cpu-avx512-vnni", "matmul m=2,n=20,k=302,ta=1,tb=1,dtype=i8"}}) {
    EXPECT_EQ(kernel_of("matmul m=512,n=512,k=512,dtype=i8", target).schedule.pack, 4);
    const Kernel kernel = kernel_of(text, target, "pack=4");
#ifdef __x86_64__
    compile(kernel);
#endif
    EXPECT_EQ(mistake_of(for_this_cpu(kernel)), "") << text;
  }
}

TEST(Schedules, ANarrowTurnedTileHasNoBankConflicts) {
  EXPECT_EQ(mistake_of(kernel_of("matmul m=43,n=139,k=16,ta=1", "sm_80", "tile_m=16")), "");
}

TEST(Schedules, LargeTilesAreRightOverSeveralBands) {
  EXPECT_EQ(mistake_of(kernel_of("matmul m=300,n=264,k=328,dtype=bf16", "sm_90a",
                                 "loop=wgmma,tile_m=128,tile_n=256,split=0")),
            "");
  EXPECT_EQ(
      mistake_of(kernel_of("matmul m=300,n=136,k=200,dtype=f16", "sm_80", "tile_m=128,tile_n=128,split=0")),
      "");
  EXPECT_EQ(mistake_of(kernel_of("matmul m=170,n=130,k=16,tb=1,dtype=f16", "sm_80", "tile_m=16,tile_n=64")),
            "");
}

TEST(Schedules, FollowTilingHints) {
  const auto tiled = [](int rows, int columns) {
    return fmt::format(
        "input A: f16[512, 512]  input B: f16[512, 512]  output Y[i in 512 tile {}, j in 512 tile {}]: f16 = "
        "sum(A[i, l] * B[j, l] for l in 512)\n",
        rows, columns);
  };
  EXPECT_TRUE(
      to_text(kernel_of(tiled(256, 64), "sm_80").schedule).starts_with("loop=mma,tile_m=256,tile_n=64"));
  EXPECT_TRUE(
      to_text(kernel_of(tiled(16, 128), "sm_80").schedule).starts_with("loop=mma,tile_m=16,tile_n=128"));
  EXPECT_EQ(kernel_of("gather shape=9,64,1024,count=4", "cpu").schedule.tile_n, 2048);
}

TEST(Schedules, AnIllegalOneGetsTheLegalValues) {
  EXPECT_EQ(error_of([] { kernel_of("matmul m=64,n=64,k=64,dtype=f16", "sm_80", "loop=wgmma"); }),
            "no legal schedule has loop=wgmma; here it can be: mma");
}

}  // namespace
}  // namespace kprof::gen
