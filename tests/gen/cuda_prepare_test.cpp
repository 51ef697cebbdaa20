// Constant operands are packed once.

#include "core/text.h"
#include "gen/reference/verify.h"
#include "gen/run/operands.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

std::vector<bool> preparing(const Kernel& kernel) {
  return transformed(kernel.launches, &LaunchConfig::prepares);
}

TEST(CudaPrepare, TakesOnlyCopiesOfConstants) {
  const std::string text = "matmul m=40,n=48,k=200,dtype=i8";
  EXPECT_EQ(preparing(kernel_of(text, "sm_80", "pack=1,split=0")), (std::vector{false, true, false}));
  EXPECT_EQ(preparing(kernel_of(text + ",constant_b=0", "sm_80", "pack=1,split=0")),
            (std::vector{false, false, false}));
}

TEST(CudaPrepare, IsFreeInTheCostModel) {
  EXPECT_EQ(kernel_of("matmul m=16,n=4096,k=4096,dtype=i8", "sm_80").schedule.pack, 1);
}

TEST(CudaPrepare, LeavesQuantisedWeightsSmall) {
  EXPECT_EQ(
      kernel_of("quantized_matmul outer=512,n=4096,k=4096,group=8", "sm_80", "split=0").workspace_bytes(), 0);
}

TEST(CudaPrepare, RunsWhenTheKernelIsBound) {
  const Kernel kernel = kernel_of("matmul m=40,n=48,k=192,dtype=i8", "sm_80", "pack=1");
  const std::vector<Array> inputs = make_inputs(kernel.program, Data::small_integers, 1);
  Emulator emulator;
  Operands operands(emulator, kernel.program);
  operands.reset(inputs);
  const Work work = emulator.load(kernel)(operands.arguments());
  emulator.fill(operands.arguments()[1], std::byte{0}, std::ssize(inputs[1].bytes));
  work();
  EXPECT_EQ(Expectation(kernel.program, inputs, INT32_MAX).compare(operands.outputs()).mistake, "");
}

TEST(CudaPrepare, IsInTheWholeLauncherAndNotInRun) {
  const Kernel kernel = kernel_of("matmul m=40,n=48,k=192,dtype=i8", "sm_80", "pack=1,split=0");
  const auto launches_in = [&](std::string_view function) {
    const std::size_t start = kernel.launcher.find(fmt::format(" {}(", function));
    const std::string body = kernel.launcher.substr(start, kernel.launcher.find("\n}", start) - start);
    return transformed(kernel.launches,
                       [&](const LaunchConfig& each) { return contains(body, each.kernel); });
  };
  EXPECT_EQ(launches_in("kprof_matmul"), (std::vector{true, true}));
  EXPECT_EQ(launches_in("kprof_matmul_prepare"), (std::vector{true, false}));
  EXPECT_EQ(launches_in("kprof_matmul_run"), (std::vector{false, true}));
}

}  // namespace
}  // namespace kprof::gen
