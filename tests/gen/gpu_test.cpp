// The tests of the suite OnGpu need one, and are skipped without it. scripts/gpu-check runs them.

#include <atomic>
#include <fstream>
#include <thread>

#include "core/cores.h"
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

using Kernels = std::vector<Kernel>;

Kernels under_each_main_loop(const auto& cases, const Target& target) {
  Kernels kernels;
  for (const Case& each : cases) {
    const Program program = program_of(each.text);
    std::set<int> loops;
    for (const Candidate& candidate : list_schedules(program, target)) {
      if (loops.insert(candidate.schedule.loop).second)
        kernels.push_back(generate(program, target, candidate.schedule));
    }
  }
  return kernels;
}

Kernels drawn(int count, const std::function<Kernel(std::mt19937&)>& draw) {
  std::mt19937 random(parse_number<unsigned>(environment_value("KPROF_TEST_SEED")).value_or(90));
  Kernels kernels;
  std::generate_n(std::back_inserter(kernels), count, [&] { return draw(random); });
  return kernels;
}

Kernels plain_kernels(const Target& target) {
  Kernels kernels = under_each_main_loop(all_cases(), target);
  for (const std::string& name : {target.name(), fmt::format("sm_{}", target.sm)})
    append(kernels, drawn(30, [&](std::mt19937& random) { return draw_kernel(random, name); }));
  for (const char* text :
       {"matmul m=4096,n=4096,k=4096,dtype=bf16", "matmul m=16,n=4096,k=14336,tb=1,dtype=f16",
        "conv2d n=64,h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1,dtype=f16",
        "nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128"})
    kernels.push_back(kernel_of(text, target.name()));
  return kernels;
}

/// Only the last few give every multiprocessor several tiles.
Kernels hopper_kernels(const Target& target) {
  Kernels kernels = transformed(hopper_cases(), &HopperCase::kernel);
  append(kernels, drawn(60, draw_hopper_kernel));
  const std::string product = "matmul m=4000,n=3000,k=1000,tb=1,bias=1,residual=1,act=gelu,dtype=bf16";
  const std::string image = "conv2d n=50,h=28,w=28,f=128,kh=3,kw=3,pad=1,dtype=f16,c=";
  for (const auto& [text, schedule] :
       {std::pair(product, "ping_pong=1,cluster=2,stream_k=2"),
        std::pair(product, "tile_n=256,stream_k=2,cluster=0"),
        std::pair(image + "128", "cluster=2,tile_m=256"), std::pair(image + "3", "pack=2"),
        std::pair(std::string("scaled_matmul m=4000,n=3000,k=1024"), "cluster=2,stream_k=2")})
    kernels.push_back(kernel_of(text, target.name(), schedule));
  return kernels;
}

Kernels fused_kernels(const Target& target) {
  Kernels kernels = under_each_main_loop(fused_cases(), target);
  append(kernels, drawn(60, [&](std::mt19937& random) {
           const Program program = program_of(draw_fused_op(random));
           const Candidates all =
               filtered(list_schedules(program, target), std::not_fn(&Candidate::is_last_resort));
           return generate(program, target, all[random() % all.size()].schedule);
         }));
  for (const char* text : {"attention batch=1,heads=8,kv_heads=2,queries=2048,d=128,causal=1,dtype=bf16",
                           "attention batch=1,heads=32,kv_heads=8,queries=1,keys=8192,d=128,dtype=f16",
                           "quantized_matmul outer=4,n=4096,k=4096,zeros=1,dtype=f16",
                           "softmax outer=256,n=50257", "layer_norm outer=4096,n=4096,dtype=bf16"})
    kernels.push_back(kernel_of(text, target.name()));
  return kernels;
}

TEST(KernelsForAGpu, CanBeGeneratedWithoutOne) {
  for (const auto kernels_for : {plain_kernels, hopper_kernels, fused_kernels})
    EXPECT_GT(kernels_for(parse_target("sm_90a")).size(), 60U);
}

/// One that fails to compile fails again when it is loaded.
void compile_on_all_cores(const Kernels& kernels) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(available_cores());
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = next++; i < kernels.size(); i = next++) error_of([&] { compile(kernels[i]); });
    });
  }
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    const std::string error = error_of([&] { gpu = open_gpu(); });
    if (!gpu) GTEST_SKIP() << error;
    target = gpu->facts().target;
  }

  /// Each is named before it runs, in case it hangs.
  void check(const Kernels& kernels) {
    compile_on_all_cores(kernels);
    for (const Kernel& kernel : kernels) {
      std::cout << kernel.program.name << ' ' << kernel.program.params << ' ' << to_text(kernel.schedule)
                << '\n'
                << std::flush;
      std::string mistake;
      EXPECT_EQ(error_of([&] { mistake = mistake_of(*gpu, kernel); }), "no error");
      EXPECT_EQ(mistake, "");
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

TEST_F(OnGpu, PlainKernelsEqualTheInterpreter) { check(plain_kernels(target)); }

TEST_F(OnGpu, HopperKernelsEqualTheInterpreter) {
  if (!target.has_wgmma) GTEST_SKIP() << "this GPU has no wgmma";
  check(hopper_kernels(target));
}

TEST_F(OnGpu, FusedKernelsEqualTheInterpreter) { check(fused_kernels(target)); }

}  // namespace
}  // namespace kprof::gen
