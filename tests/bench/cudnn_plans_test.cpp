// The real cuDNN, behind stand_ins/deviceless_cudnn.cpp.

#include <gtest/gtest.h>

#include "bench/suites.h"
#include "bench/vendors/vendors.h"
#include "core/lists.h"
#include "core/text.h"
#include "gen/run/host_device.h"
#include "os/environment.h"

namespace kprof::bench {
namespace {

class CudnnPlans : public testing::Test {
 protected:
  CudnnPlans() { set_environment("KPROF_CUDNN", KPROF_DEVICELESS_CUDNN); }

  static Convolution problem(std::string_view op, std::string_view params) {
    Job job{gen::find_op(op), gen::parse_assignments("n=32,h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1")};
    append(job.arguments, gen::parse_assignments(params));
    return problem(job);
  }
  static Convolution problem(const Job& job) {
    return std::get<Convolution>(problem_of(job.program()).value());
  }

  void expect_fair_race(const Convolution& convolution) {
    const Baseline baseline = cudnn_baseline(nowhere, convolution);
    EXPECT_TRUE(baseline.variants.at(0).name.starts_with("mode A"));
    EXPECT_EQ(baseline.caveat, "");
    EXPECT_FALSE(baseline.omits_activation);
  }

  gen::HostDevice nowhere{{}};
};

TEST_F(CudnnPlans, EachLayerOfResnetGetsTheHeuristicsEngines) {
  for (const Job& job : jobs_of_suite("resnet", true, {})) {
    SCOPED_TRACE(job.program().params);
    expect_fair_race(problem(job));
  }
}

TEST_F(CudnnPlans, SoDoOtherTypesLayoutsEpiloguesAndGradients) {
  for (const char* params :
       {"dtype=bf16", "dtype=tf32", "dtype=f32", "dtype=f16,weights=hwio,dilation=2", "dtype=f16,groups=4",
        "dtype=f16,bias=1,act=relu", "dtype=f16,bias=1,residual=1"}) {
    SCOPED_TRACE(params);
    expect_fair_race(problem("conv2d", params));
  }
  expect_fair_race(problem("conv2d_grad", "dtype=f16,of=input"));
  expect_fair_race(problem("conv2d_grad", "dtype=f16,of=weights"));
}

TEST_F(CudnnPlans, ManyConfigurationsRaceButNoneTwice) {
  const std::vector<Variant> variants = cudnn_baseline(nowhere, problem("conv2d", "dtype=f16")).variants;
  EXPECT_GT(variants.size(), 24U);
  for (const Variant& variant : variants) EXPECT_NE(variant.name, "mode B, plan 1");  // which is mode A's too
}

TEST_F(CudnnPlans, ARaceAgainstFallbackEnginesSaysSo) {
  const Baseline baseline = cudnn_baseline(nowhere, problem("conv2d", "dtype=i8"));
  EXPECT_TRUE(baseline.variants.at(0).name.starts_with("fallback"));
  EXPECT_TRUE(contains(baseline.caveat, "only its fallback engines")) << baseline.caveat;
}

TEST_F(CudnnPlans, AnInvalidGraphIsAnErrorAndKeepsItsActivation) {
  Convolution wrong = problem("conv2d", "dtype=f16,bias=1,act=relu");
  wrong.stride = {2, 2};
  try {
    cudnn_baseline(nowhere, wrong);
    ADD_FAILURE() << "it was planned";
  } catch (const Unsupported& error) {
    ADD_FAILURE() << "it passed for a lack of kernels: " << error.what();
  } catch (const Error& error) {
    EXPECT_TRUE(contains(error.what(), "CUDNN_STATUS_BAD_PARAM")) << error.what();
  }
}

}  // namespace
}  // namespace kprof::bench
