// kprof's kernels, run from the PTX that NVRTC makes of them.

#include <re2/re2.h>

#include "core/file.h"
#include "core/text.h"
#include "gen/run/compilers.h"
#include "os/environment.h"
#include "tests/gen/fused_cases.h"
#include "tests/gen/hopper_cases.h"
#include "tests/gen/ptx/device.h"
#include "tests/gen/ptx/fixtures.h"
#include "tests/gen/ptx/forms.h"

namespace kprof::gen {
namespace {

struct Scheduled : Case {
  const char* target;
  std::string schedule;
  const char* in_ptx;  ///< Shows that it takes the path that it is meant to.

  Kernel kernel() const { return kernel_of(text, target, schedule); }
};

Case named(std::string_view name) {
  for (const Case& each : all_cases()) {
    if (each.name == name) return each;
  }
  throw Error("there is no case {}", name);
}

std::vector<Scheduled> streaming_cases() {
  return {
      {named("add_broadcast"), "sm_75", "", "cvt.f32.f16"},
      {named("mul_in_place"), "sm_80", "", "cvt.rn.bf16.f32"},
      {named("gather_last_axis"), "sm_80", "", "st.global.u64"},
      {named("several_updates"), "sm_80", "", "sqrt.rn.f32"},
      {named("bit_operations"), "sm_90a", "", "shr.s32"},
      {named("large_integers"), "sm_120", "", "mul.hi"},
      {named("nc1hwc0_to_nchw_f16"), "sm_75", "", "st.shared"},
      {named("pooling"), "sm_80", "", "cvt.rzi.s32.f32"},
      {{"split_reduction", "elemany shape=64,512"}, "sm_80", "split=16", "shfl.sync.bfly"},
      {{"far_angles", "rotary batch=1,heads=2,seq=9,d=32,start=200000"}, "sm_80", "", "ld.local"},
  };
}

std::vector<Scheduled> contraction_cases() {
  return {
      {named("matmul_f32"), "sm_75", "loop=fma,split=6", "fma.rn.f32"},
      {named("matmul_fp8"), "sm_80", "loop=fma", "fma.rn.f32"},
      {{"mma_f16", "matmul m=70,n=136,k=200,dtype=f16"}, "sm_80", "loop=mma", "x4.trans"},
      {{"mma_bf16", "swiglu outer=2,9,n=45,k=70,act=gelu_tanh,dtype=bf16"},
       "sm_120",
       "loop=mma",
       "f32.bf16.bf16"},
      {{"mma_tf32", "matmul m=70,n=72,k=100,ta=1,tb=1,dtype=tf32"}, "sm_80", "loop=mma", "m16n8k8"},
      {{"mma_i8", "matmul m=33,n=40,k=272,tb=1,dtype=i8"}, "sm_86", "loop=mma", "m16n8k32"},
      {{"mma_convolution", named("conv_hwio").text}, "sm_80", "loop=mma", "cp.async.cg"},
  };
}

std::vector<Scheduled> wgmma_cases() {
  std::vector<Scheduled> cases{
      {{"three_warpgroups", "matmul m=150,n=264,k=328,dtype=f16"},
       "sm_90a",
       "loop=wgmma,tile_m=128,tile_n=256",
       "setmaxnreg"},
      {named("matmul_bf16_gelu_residual"), "sm_90a", "loop=wgmma", "k16.f32.bf16.bf16"},
      {{"tf32", "matmul m=70,n=72,k=100,tb=1,dtype=tf32"}, "sm_90a", "loop=wgmma", "k8.f32.tf32.tf32"},
      {named("matmul_i8"), "sm_90a", "loop=wgmma", "k32.s32.s8.s8"},
      {{"batches", "matmul batch=3,m=70,n=72,k=72,ta=1,dtype=bf16"}, "sm_90a", "loop=wgmma", "tensor.3d"},
      {named("conv_weight_gradient"), "sm_90a", "loop=wgmma", "cp.async.mbarrier.arrive"},
  };
  for (const auto& [name, text, schedule, mark] : hopper_cases())
    cases.push_back({{name, text}, "sm_90a", std::string("loop=wgmma,") + schedule, "wgmma.mma_async"});
  return cases;
}

std::vector<Scheduled> fused_loop_cases() {
  return {
      {{"rows_in_parts_of_a_warp", "layer_norm outer=37,n=24,dtype=f16"},
       "sm_80",
       "tile_n=16",
       "shfl.sync.bfly"},
      {{"rows_of_several_warps", "softmax outer=3,n=2100"}, "sm_120", "tile_n=512", "bar.sync"},
      {{"attention", "attention batch=1,heads=1,queries=50,keys=130,d=8,causal=1"},
       "sm_75",
       "loop=attention,split=2",
       "ex2.approx"},
      {{"attention_mma_f16", "attention batch=1,heads=2,kv_heads=1,queries=70,d=64,causal=1,dtype=f16"},
       "sm_80",
       "loop=attention_mma",
       "cvt.rn.f16x2.f32"},
      {{"attention_mma_bf16",
        "attention batch=1,heads=1,queries=80,d=20,dv=12,causal=1,window=30,dtype=bf16"},
       "sm_90a",
       "loop=attention_mma",
       "cvt.rn.bf16x2.f32"},
      {{"decode", "quantized_matmul outer=3,n=70,k=320,format=nf4,group=64,dtype=f16"},
       "sm_75",
       "loop=decode",
       "fma.rn.f32"},
      {{"decode_mma_int4", "quantized_matmul outer=1,n=20,k=1100,zeros=1,dtype=bf16"},
       "sm_80",
       "loop=decode_mma",
       "lop3"},
      {{"decode_mma_int2", "quantized_matmul outer=9,n=50,k=192,format=int2,group=48,dtype=f16"},
       "sm_90a",
       "loop=decode_mma",
       "fma.rn.f16x2"},
      {{"decode_mma_fp4", "quantized_matmul outer=3,n=24,k=160,format=fp4,group=32,dtype=f16"},
       "sm_80",
       "loop=decode_mma",
       "prmt"},
  };
}

std::vector<Scheduled> all_scheduled() {
  std::vector<Scheduled> cases;
  for (const auto& some : {streaming_cases(), contraction_cases(), wgmma_cases(), fused_loop_cases()})
    append(cases, some);
  return cases;
}

class FromPtx : public testing::TestWithParam<Scheduled> {};

TEST_P(FromPtx, EqualsTheReference) {
  const Kernel kernel = GetParam().kernel();
  EXPECT_TRUE(contains(ptx_of(kernel), GetParam().in_ptx));
  PtxDevice device;
  EXPECT_EQ(mistake_of(device, kernel), "") << kernel.heading;
}

INSTANTIATE_TEST_SUITE_P(, FromPtx, testing::ValuesIn(all_scheduled()),
                         [](const auto& each) { return each.param.name; });

TEST(PtxCases, ReachEveryMainLoopAndPattern) {
  std::set<int> loops;
  std::set<Pattern> patterns;
  for (const Scheduled& each : all_scheduled()) {
    const Kernel kernel = each.kernel();
    loops.insert(kernel.schedule.loop);
    for (const Nest& nest : kernel.lowered.nests) patterns.insert(nest.pattern);
  }
  EXPECT_EQ(loops.size(), loop_names.size());
  EXPECT_EQ(patterns.size(), pattern_names.size());
}

/// The words of the block under the manual's heading for them.
std::set<std::string> documented_forms() {
  std::string block;
  RE2::PartialMatch(read_text_file(KPROF_SOURCE_DIR "/docs/kernel-checks.md"),
                    "(?s)### Forms that.*?```text\n([^`]*)```", &block);
  std::ranges::replace(block, '\n', ' ');
  const auto words = split(block, ' ');
  return {words.begin(), words.end()};
}

TEST(PtxCases, UseOnlyFormsThatTritonShowsOrTheManualLists) {
  if (const auto [major, minor, path] = nvrtc_version(); major != 13 || minor != 0)
    GTEST_SKIP() << "the list is of NVRTC 13.0, and other versions choose other instructions";
  std::set<std::string> forms;
  for (const Scheduled& each : all_scheduled()) forms.merge(ptx::forms_in(ptx::parse(ptx_of(each.kernel()))));
  RecordProperty("forms", static_cast<int>(forms.size()));
  for (const Fixture& fixture : triton_fixtures()) {
    for (const std::string& form : ptx::forms_in(fixture.module())) forms.erase(form);
  }
  EXPECT_TRUE(forms == documented_forms())
      << fmt::format("docs/kernel-checks.md should list:\n{}", fmt::join(forms, "\n"));
}

/// Each seed draws a few kernels.
class DrawnFromPtx : public testing::TestWithParam<int> {
 protected:
  std::mt19937 random{static_cast<unsigned>(GetParam())};
  PtxDevice device;
};

TEST_P(DrawnFromPtx, OpsEqualTheReference) {
  for (const char* target : {"sm_75", "sm_80", "sm_90a", "sm_120"}) {
    const Kernel kernel = draw_kernel(random, target);
    EXPECT_EQ(mistake_of(device, kernel), "") << kernel.heading;
  }
}

TEST_P(DrawnFromPtx, WgmmaSchedulesEqualTheReference) {
  for (const int multiprocessors : {2, 5, 6}) {
    const Kernel kernel = draw_hopper_kernel(random);
    device.multiprocessors = multiprocessors;
    EXPECT_EQ(mistake_of(device, kernel), "") << kernel.heading;
  }
}

TEST_P(DrawnFromPtx, FusedOpsEqualTheReference) {
  for (const char* name : {"sm_80", "sm_90a"}) {
    const Target target = parse_target(name);
    const Program program = program_of(draw_fused_op(random));
    const Candidates all = filtered(list_schedules(program, target), std::not_fn(&Candidate::is_last_resort));
    const Kernel kernel = generate(program, target, all[random() % all.size()].schedule);
    EXPECT_EQ(mistake_of(device, kernel), "") << kernel.heading;
  }
}

/// KPROF_TEST_SEEDS reaches further.
int seed_count() { return parse_number<int>(environment_value("KPROF_TEST_SEEDS")).value_or(3); }

INSTANTIATE_TEST_SUITE_P(, DrawnFromPtx, testing::Range(0, seed_count()));

}  // namespace
}  // namespace kprof::gen
