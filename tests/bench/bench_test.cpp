#include <gtest/gtest.h>

#include <numeric>

#include "bench/effort.h"
#include "bench/load_line.h"
#include "bench/problem.h"
#include "bench/suites.h"
#include "bench/traced_ops.h"
#include "bench/track.h"
#include "bench/yardsticks.h"
#include "gen/run/host_device.h"
#include "tests/support/scene.h"

namespace kprof::bench {
namespace {

Job job_of(std::string_view op, std::string_view params) {
  return {gen::find_op(op), gen::parse_assignments(params)};
}

TEST(Statistics, TheIntervalIsThatOfTheSignTest) {
  // From tables of the binomial distribution: the ranks that bound a median with 95%.
  for (const auto& [count, low] :
       {std::pair(1, 1), std::pair(7, 1), std::pair(9, 2), std::pair(20, 6), std::pair(100, 40)}) {
    std::vector<double> ranks(count);
    std::iota(ranks.rbegin(), ranks.rend(), 1);
    const Estimate estimate = median_of(ranks);
    EXPECT_EQ(estimate.median, (count + 1) / 2.0);
    EXPECT_EQ(std::pair(estimate.low, estimate.high), std::pair(1.0 * low, 1.0 * (count + 1 - low))) << count;
  }
}

TEST(Effort, CountsFusedProductsAndOnlyThePairsThatAMaskKeeps) {
  const auto flops = [](std::string_view op, std::string_view params) {
    return effort_of(job_of(op, params).program()).flops;
  };
  EXPECT_EQ(flops("swiglu", "outer=3,n=5,k=7"), 2 * 2 * 3 * 5 * 7);
  EXPECT_EQ(flops("quantized_matmul", "outer=3,n=5,k=256"), 2 * 3 * 5 * 256);
  EXPECT_EQ(flops("rms_norm", "outer=3,n=5"), 0);
  EXPECT_EQ(flops("layer_norm", "outer=3,n=5"), 0);
  const std::string sizes = "batch=2,heads=4,kv_heads=2,queries=3,keys=5,d=8,dv=16";
  const int per_pair = 2 * 2 * 4 * (8 + 16);
  EXPECT_EQ(flops("attention", sizes), 15 * per_pair);
  EXPECT_EQ(flops("attention", sizes + ",causal=1"), (3 + 4 + 5) * per_pair);
  EXPECT_EQ(flops("attention", sizes + ",causal=1,align=start,window=2"), (1 + 2 + 2) * per_pair);
  const gen::Source own{"own.op", R"(
      input Q: f32[4, 3]  input K: f32[4, 3]  input V: f32[4, 2]
      stage S[i in 4, j in 4]: f32 = sum(Q[i, l] * K[j, l] for l in 3)
      stage E[i in 4, j in 4]: f32 = exp(S[i, j]) if j <= i else 0
      stage T[i in 4]: f32 = sum(E[i, j] for j in 4)
      output O[i in 4, e in 2]: f32 = sum(E[i, j] / T[i] * V[j, e] for j in 4))"};
  EXPECT_EQ(effort_of(gen::instantiate(own, {})).flops, 2 * 10 * (3 + 2));
}

TEST(Yardsticks, DenseProductsHaveTheWeightsOnTheRight) {
  const auto dense = [](const Job& job, std::string_view target) {
    return transformed(dense_products(job.program(), gen::parse_target(target)),
                       [](const Job& each) { return each.program().params; });
  };
  const Job quantised = job_of("quantized_matmul", "outer=1,n=8,k=256,dtype=f16");
  EXPECT_EQ(dense(quantised, "cpu"), std::vector<std::string>{"m=1,n=8,k=256,tb=1,dtype=f32"});
  EXPECT_EQ(dense(quantised, "sm_80"), std::vector<std::string>{"m=1,n=8,k=256,tb=1,dtype=f16"});
  EXPECT_EQ(dense(job_of("softmax", "outer=4,n=8"), "cpu"), std::vector<std::string>());
}

TEST(LoadLine, QuotesWhatIsNoNumber) {
  const Job job{{"a\"b\\\n\xff.op",
                 "param from: sizes  param e: number  input X: f32[from]\n"
                 "output Y[i in from]: f32 = X[i] * e"},
                gen::parse_assignments("from=2,3,e=-0.5")};
  EXPECT_EQ(
      load_line(job, gen::parse_target("cpu", 3), "tile_n=8"),
      R"(kprof.load("a\"b\\\x0a\udcff.op", **{"from": [2, 3]}, e=-0.5, threads=3, schedule="tile_n=8"))");
}

TEST(Effort, CountsWhatMustMoveOnce) {
  EXPECT_EQ(effort_of(job_of("gather", "shape=1000,8,count=10,dtype=f16").program()).bytes, 160 + 40 + 160);
  EXPECT_EQ(effort_of(job_of("add", "shape=4,8,other=8,inplace=1").program()).bytes, 128 + 32 + 128);
  const Effort product = effort_of(job_of("matmul", "m=2,n=3,k=4").program());
  EXPECT_EQ(std::pair(product.flops, product.bytes), std::pair(48.0, 4.0 * (8 + 12 + 6)));
}

/// Its clock moves only as the work says, and its cache holds 100 runs' data.
class PaperDevice : public gen::HostDevice {
 public:
  PaperDevice() : HostDevice({}) {}

  gen::DeviceFacts facts() override { return {"paper", {}, 1 << 30, 1200}; }
  std::function<double()> stopwatch(const gen::Work& work) override {
    return [this, work] {
      now = 0;
      work();
      return now;
    };
  }
  double now = 0;
};

TEST(Track, AlternatesTheSidesAndRotatesPastTheCache) {
  PaperDevice device;
  Track track(device, job_of("add", "shape=25").program());
  std::string sides;
  std::vector<void*> buffers;
  const auto enter = [&](char side, double ns) {
    return track.enter([&, side, ns](std::span<void* const> arguments) -> gen::Work {
      return [&, side, ns, buffer = arguments[0]] {
        device.now += ns;
        sides += side;
        buffers.push_back(buffer);
      };
    });
  };
  const Entrant fast = enter('a', 1e6);
  const Entrant slow = enter('b', 2e6);
  sides.clear();
  buffers.clear();
  const Pairing pairing = track.pair(fast, slow, {0, 4, 4});
  EXPECT_EQ(sides, "aabbbbaaaabbbbaa");
  EXPECT_EQ(std::set(buffers.begin(), buffers.begin() + 8).size(), 2 * 1200 / 300);
  EXPECT_EQ(std::tuple(pairing.first_ns, pairing.second_ns, pairing.ratio.median), std::tuple(1e6, 2e6, 2.0));
}

TEST(Suites, EachJobIsValidAndTakesChanges) {
  for (const Suite& suite : all_suites()) {
    for (const bool is_gpu : {false, true}) {
      const std::vector<Job> jobs = jobs_of_suite(suite.name, is_gpu, {{"dtype", "f16"}});
      EXPECT_GT(jobs.size(), 1U);
      for (const Job& job : jobs) EXPECT_EQ(job.program().parameters.at("dtype"), "f16");
    }
  }
}

std::vector<std::string> traced_in(Scene& scene) {
  TracedOps ops;
  ops.add(scene.analyse());
  std::vector<std::string> rows;
  for (const TracedOp& op : ops.top(0))
    rows.push_back(fmt::format("{}|{}|{}|{}|{}|{}", op.op, op.params, op.job.has_value(), op.calls,
                               op.ns_per_step, op.note));
  return rows;
}

TEST(TracedOps, KeepTransposesAndTensorCoreUseAndCountPerStep) {
  Scene s;
  for (const char* step : {"ProfilerStep#1", "ProfilerStep#2"}) {
    s.range(step, [&] {
      s.run("aten::relu", "f32[8,8]", "kernel", 9000);
      s.run("aten::mm", "f32[8,16]/[1,8] f32[16,32]/[32,1]",
            "sm80_xmma_gemm_f32f32_tf32f32_f32_nt_n_tensor16x8x8", 3000);
      for (int i = 0; i < 2; ++i)
        s.run("aten::addmm", "bf16[32] bf16[8,16]/[16,1] bf16[16,32]/[1,16] 1 1", "gemm", 2000);
      s.run("aten::mm", "f64[8,8] f64[8,8]", "gemm", 1000);
    });
  }
  EXPECT_EQ(traced_in(s),
            (std::vector<std::string>{"addmm|m=8,n=32,k=16,tb=1,dtype=bf16|true|4|4000|",
                                      "matmul|m=8,n=32,k=16,ta=1,constant_b=0,dtype=tf32|true|2|3000|",
                                      "mm|m=8,n=8,k=8,dtype=f64|false|2|1000|f64 cannot be generated"}));
}

TEST(TracedOps, AProductInFp8RunsWithoutItsScales) {
  Scene s;
  s.run("aten::_scaled_mm", "f8e4m3[32,64]/[64,1] f8e4m3[64,16]/[1,64] f32[] f32[] None None 15 0", "gemm",
        1000);
  EXPECT_EQ(traced_in(s),
            std::vector<std::string>{"matmul|m=32,n=16,k=64,tb=1,dtype=f8e4m3,out=bf16|true|1|1000|"
                                     "runs without its scales, and gives bf16"});
}

TEST(TracedOps, ConvolutionsSayHowTheyDifferOrWhyTheyCannotRun) {
  Scene s;
  s.run("aten::conv2d", "f16[1,8,4,4]/[128,16,4,1] f16[8,8,1,1] None [1] [0] [1] 1", "conv", 5000);
  s.run("aten::conv2d", "f16[2,8,4,4]/[128,1,32,8] f16[8,8,1,1] None [1] [0] [1] 1", "conv", 4000);
  s.run("aten::conv1d", "f16[1,8,9] f16[8,8,3] None [2] [1] [1] 1", "conv", 3000);
  s.run("aten::conv_transpose2d", "f32[1,2,4,4] f32[2,2,1,1] None [1] [0] [0] 1 [1]", "conv", 2000);
  EXPECT_EQ(traced_in(s),
            (std::vector<std::string>{
                "conv2d|n=1,h=4,w=4,c=8,f=8,kh=1,kw=1,dtype=f16|true|1|5000|runs as channels-last",
                "conv2d|n=2,h=4,w=4,c=8,f=8,kh=1,kw=1,dtype=f16|true|1|4000|",
                "conv2d|n=1,h=1,w=9,c=8,f=8,kh=1,kw=3,stride=1,2,pad=0,1,dtype=f16|true|1|3000|runs as "
                "channels-last",
                "conv|n=1,h=4,w=4,c=2,f=2,kh=1,kw=1,transposed=1,dtype=f32|false|1|2000|a transposed "
                "convolution cannot be generated"}));
}

TEST(TracedOps, TheGradientsOfAConvolutionShareItsTime) {
  const auto backward = [](int batch, const char* mask) {
    return fmt::format("f32[{0},2,4,4]/[32,1,8,2] f32[{0},2,4,4] f32[2,2,1,1] [0] [1] [0] [1] 0 [0] 1 {1}",
                       batch, mask);
  };
  Scene s;
  s.op("aten::convolution_backward", backward(1, "[1,1,0]"), [&] {
    s.launch("dgrad_engine", 6000);
    s.launch("wgrad_alg0_engine", 2000);
    s.launch("void cudnn::ops::nchwToNhwcKernel<float>(int)", 4000);
  });
  s.run("aten::convolution_backward", backward(2, "[0,1,0]"), "conv", 1000);
  const std::string rest = ",h=4,w=4,c=2,f=2,kh=1,kw=1,dtype=f32|true|1|";
  EXPECT_EQ(traced_in(s),
            (std::vector{"conv2d_grad|n=1" + rest + "9000|", "conv2d_grad|of=weights,n=1" + rest + "3000|",
                         "conv2d_grad|of=weights,n=2" + rest + "1000|"}));
}

TEST(TracedOps, AWeightGradientIsNotToldByItsShape) {
  Scene s;
  s.run("aten::convolution_backward",
        "f32[2,2,1,1]/[2,1,1,1] f32[2,2,1,1] f32[2,2,1,1] [0] [1] [0] [1] 0 [0] 1 [0,1,0]", "conv", 1000);
  EXPECT_EQ(traced_in(s), std::vector<std::string>{
                              "conv2d_grad|of=weights,n=2,h=1,w=1,c=2,f=2,kh=1,kw=1,dtype=f32|true|1|1000|"});
}

TEST(TracedOps, NormsAndSoftmaxesKeepTheirAxesAndWeights) {
  Scene s;
  s.run("aten::native_layer_norm", "bf16[2,3,4,5] [4,5] bf16[4,5] None 0.00001", "norm", 6000);
  s.run("aten::_fused_rms_norm", "f32[2,3,8] [8] f32[8] None", "norm", 5000);
  s.run("aten::_softmax", "f16[2,3,8] -1 0", "softmax", 4000);
  s.run("aten::_softmax", "f16[2,3,8] 1 0", "softmax", 3000);
  s.run("aten::_log_softmax", "f16[2,3,8] -1 0", "softmax", 2000);
  s.run("aten::_softmax_backward_data", "f16[2,3,8] f16[2,3,8] -1 5", "softmax", 1000);
  EXPECT_EQ(traced_in(s),
            (std::vector<std::string>{
                "layer_norm|outer=6,n=20,bias=0,dtype=bf16|true|1|6000|",
                "rms_norm|outer=6,n=8,dtype=f32|true|1|5000|", "softmax|outer=6,n=8,dtype=f16|true|1|4000|",
                "softmax|shape=2,3,8,dtype=f16|false|1|3000|a softmax along another axis "
                "than the last cannot be generated"}));
}

TEST(TracedOps, AttentionKeepsItsMaskAndItsAlignment) {
  Scene s;
  const char* tensors = "bf16[2,4,3,16] bf16[2,2,9,16] bf16[2,2,9,16] 0.0 1";
  s.run("aten::_scaled_dot_product_flash_attention", fmt::format("{} 0 None", tensors), "flash", 2000);
  s.run("aten::_scaled_dot_product_flash_attention_for_cpu", fmt::format("{} None", tensors), "flash", 1000);
  TracedOps ops;
  ops.add(s.analyse());
  const auto mask_of = [](const TracedOp& op) {
    const auto all = op.job.value().program().parameters;
    return fmt::format("{} {} {} {}", all.at("kv_heads"), all.at("keys"), all.at("causal"), all.at("align"));
  };
  EXPECT_EQ(transformed(ops.top(0), mask_of), (std::vector<std::string>{"2 9 1 end", "2 9 1 start"}));
}

TEST(TracedOps, OnlyContiguousSizesArePadded) {
  const auto padded_params = [](std::string_view op, std::string_view params) {
    const std::optional<Job> job = padded(job_of(op, params));
    return job ? job->program().params : "aligned";
  };
  EXPECT_EQ(padded_params("bmm", "m=3137,n=3137,k=64,dtype=bf16"), "m=3137,n=3144,k=64,dtype=bf16");
  EXPECT_EQ(padded_params("addmm", "m=141,n=512,k=512,tb=1,dtype=bf16"), "aligned");
  EXPECT_EQ(padded_params("mm", "m=141,n=8,k=7,ta=1"), "m=144,n=8,k=7,ta=1,dtype=f32");
  EXPECT_EQ(padded_params("conv", "n=1,h=9,w=9,c=3,f=64,kh=7,kw=7,dtype=f16"),
            "n=1,h=9,w=9,c=8,f=64,kh=7,kw=7,dtype=f16");
}

}  // namespace
}  // namespace kprof::bench
