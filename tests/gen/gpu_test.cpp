// The tests of the suites that end in OnGpu need one, and are skipped without it. scripts/gpu-check runs
// them.

#include <fstream>

#include "core/text.h"
#include "gen/reference/npy.h"
#include "os/environment.h"
#include "tests/gen/fused_cases.h"
#include "tests/gen/hopper_cases.h"
#include "tests/gen/probes.h"

namespace kprof::gen {
namespace {

TEST(IntrinsicProbes, CompileAndRunInTheEmulator) {
  for (const Probe& probe : all_probes()) {
    const Kernel kernel = probe.kernel(parse_target("sm_90a"));
    compile(kernel);
    Emulator emulator;
    const Array result = probe.result_on(emulator, kernel);
    EXPECT_GT(std::set(result.bytes.begin(), result.bytes.end()).size(), 3U) << probe.name;
  }
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    const std::string error = error_of([&] { gpu = open_gpu(); });
    if (!gpu) GTEST_SKIP() << error;
    target = gpu->facts().target;
  }

  void check_each_main_loop(const Case& each) {
    const Program program = program_of(each.text);
    std::set<int> loops;
    for (const Candidate& candidate : list_schedules(program, target)) {
      if (!loops.insert(candidate.schedule.loop).second) continue;
      EXPECT_EQ(mistake_of(*gpu, generate(program, target, candidate.schedule)), "")
          << each << ' ' << to_text(candidate.schedule);
    }
  }

  std::unique_ptr<Device> gpu;
  Target target;
};

TEST_F(OnGpu, EachInstructionDoesWhatTheEmulatorDoes) {
  for (const Probe& probe : all_probes()) {
    if (probe.least_sm == 90 ? !target.has_wgmma : probe.least_sm > target.sm) continue;
    const Kernel kernel = probe.kernel(target);
    Emulator emulator;
    const Array real = probe.result_on(*gpu, kernel);
    EXPECT_TRUE(real.bytes == probe.result_on(emulator, kernel).bytes) << probe.name;
    if (const std::string_view folder = environment_value("KPROF_TEST_RESULTS"); !folder.empty()) {
      std::ofstream file(fmt::format("{}/{}.npy", folder, probe.name), std::ios::binary);
      write_npy(real, file);
    }
  }
}

TEST_F(OnGpu, EveryOpEqualsTheInterpreterUnderEachMainLoop) {
  for (const Case& each : all_cases()) check_each_main_loop(each);
}

TEST_F(OnGpu, DrawnShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(target.sm);
  for (int i = 0; i < 60; ++i) {
    const Kernel kernel = draw_kernel(random, i % 2 == 0 ? target.name() : fmt::format("sm_{}", target.sm));
    EXPECT_EQ(mistake_of(*gpu, kernel), "") << kernel.heading;
  }
}

TEST_F(OnGpu, LargeProblemsEqualTheInterpreter) {
  for (const char* text :
       {"matmul m=4096,n=4096,k=4096,dtype=bf16", "matmul m=16,n=4096,k=14336,tb=1,dtype=f16",
        "conv2d n=64,h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1,dtype=f16",
        "nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128"})
    EXPECT_EQ(mistake_of(*gpu, gen::kernel_of(text, target.name())), "") << text;
}

class HopperOnGpu : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (gpu && !target.has_wgmma) GTEST_SKIP() << "this GPU has no wgmma";
  }
};

TEST_F(HopperOnGpu, EachWayToLoadShareAndStoreEqualsTheInterpreter) {
  for (const HopperCase& each : hopper_cases()) EXPECT_EQ(mistake_of(*gpu, each.kernel()), "") << each;
}

/// KPROF_TEST_SEED draws others.
TEST_F(HopperOnGpu, DrawnShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(parse_number<unsigned>(environment_value("KPROF_TEST_SEED")).value_or(90));
  for (int i = 0; i < 40; ++i) {
    const Kernel kernel = draw_hopper_kernel(random);
    EXPECT_EQ(mistake_of(*gpu, kernel), "") << kernel.heading;
  }
}

/// Only these give every multiprocessor several tiles.
TEST_F(HopperOnGpu, LargeProblemsEqualTheInterpreter) {
  const std::string product = "matmul m=4000,n=3000,k=1000,tb=1,bias=1,residual=1,act=gelu,dtype=bf16";
  const std::string image = "conv2d n=50,h=28,w=28,f=128,kh=3,kw=3,pad=1,dtype=f16,c=";
  for (const auto& [text, schedule] :
       {std::pair(product, "ping_pong=1,cluster=2,stream_k=2"),
        std::pair(product, "tile_n=256,stream_k=2,cluster=0"),
        std::pair(image + "128", "cluster=2,tile_m=256"), std::pair(image + "3", "pack=2"),
        std::pair(std::string("scaled_matmul m=4000,n=3000,k=1024"), "cluster=2,stream_k=2")})
    EXPECT_EQ(mistake_of(*gpu, kernel_of(text, target.name(), schedule)), "") << text << ' ' << schedule;
}

using FusedOnGpu = OnGpu;

TEST_F(FusedOnGpu, EveryOpEqualsTheInterpreterUnderEachMainLoop) {
  for (const FusedCase& each : fused_cases()) check_each_main_loop(each);
}

TEST_F(FusedOnGpu, DrawnShapesTypesAndSchedulesEqualTheInterpreter) {
  std::mt19937 random(target.sm);
  for (int i = 0; i < 60; ++i) {
    const Program program = program_of(draw_fused_op(random));
    const Candidates all = filtered(list_schedules(program, target), std::not_fn(&Candidate::is_last_resort));
    const Kernel kernel = generate(program, target, all[random() % all.size()].schedule);
    EXPECT_EQ(mistake_of(*gpu, kernel), "") << kernel.heading;
  }
}

TEST_F(FusedOnGpu, LargeProblemsEqualTheInterpreter) {
  for (const char* text : {"attention batch=1,heads=8,kv_heads=2,queries=2048,d=128,causal=1,dtype=bf16",
                           "attention batch=1,heads=32,kv_heads=8,queries=1,keys=8192,d=128,dtype=f16",
                           "quantized_matmul outer=4,n=4096,k=4096,zeros=1,dtype=f16",
                           "softmax outer=256,n=50257", "layer_norm outer=4096,n=4096,dtype=bf16"})
    EXPECT_EQ(mistake_of(*gpu, gen::kernel_of(text, target.name())), "") << text;
}

}  // namespace
}  // namespace kprof::gen
