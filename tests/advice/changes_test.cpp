#include "tests/advice/program.h"

// A change names only what the program has, and its saving is one that the change could bring.

namespace kprof::advice {
namespace {

#define EXPECT_LACKS(text, part) EXPECT_FALSE(contains(text, part)) << (text)

void convolve(Program& p, std::string_view op, std::string_view arguments) {
  p.op(op, arguments, [&] {
    p.launch("cudnn::nchwToNhwcKernel", 200 * us);
    p.launch("sm90_xmma_fprop_implicit_gemm_bf16bf16", 10 * us);
  });
}

constexpr std::string_view volume = "bf16[1,8,4,4,4] bf16[8,8,1,1,1] None [1] [0] [1] 1";
constexpr std::string_view image = "bf16[1,8,4,4] bf16[8,8,1,1] None [1] [0] [1] 1";

TEST_F(Advice, ImagesAreToldChannelsLast) {
  EXPECT_HAS(only_finding("layout_conversions", [&] { convolve(p, "aten::conv2d", image); }).change,
             ".to(memory_format=torch.channels_last)");
}

TEST_F(Advice, VolumesAreToldTheirOwnFormat) {
  EXPECT_HAS(only_finding("layout_conversions", [&] { convolve(p, "aten::conv3d", volume); }).change,
             ".to(memory_format=torch.channels_last_3d)");
}

TEST_F(Advice, SequencesAreToldNoFormatAlsoInTheBackwardPass) {
  const Priced found = only_finding("layout_conversions", [&] {
    convolve(p, "aten::conv1d", "");
    convolve(p, "aten::convolution_backward",
             "bf16[1,8,4] bf16[1,8,4] bf16[8,8,1] [0] [1] [0] [1] 0 [0] 1 [1,1,0]");
  });
  EXPECT_LACKS(found.change, "memory_format");
  EXPECT_EQ(saved_us(found), 400);
}

TEST_F(Advice, AModelOfMixedRanksIsNotConvertedWhole) {
  const std::vector<Priced> found =
      advice_for([&] { convolve(p, "aten::conv2d", image), convolve(p, "aten::conv3d", volume); });
  ASSERT_EQ(found.size(), 2U);
  EXPECT_HAS(found[0].change, "convert_conv2d_weight_memory_format");
  EXPECT_HAS(found[1].change, "convert_conv3d_weight_memory_format");
}

TEST_F(Advice, PaddingGainsNoMoreThanItWidensTheLoads) {
  const Priced found = only_finding(
      "misaligned", [&] { p.run("aten::mm", "bf16[20,100000] bf16[100000,604]", "nvjet_tst", 8 * ms); });
  EXPECT_EQ(saved_us(found), 4000);  // 604 allows loads of 4 elements in place of 8
}

TEST_F(Advice, WithoutARooflineGemmsKeepHalfTheirTime) {
  p.trace().devices.front() = {.name = "Unlisted GPU"};
  const std::vector<Priced> found = advice_for([&] {
    p.run("aten::mm", "bf16[8000,1000] bf16[1000,50257]", "nvjet_tst", 8 * ms);
    p.attention(1000);
  });
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(saved_us(found[0]), 4000);
  EXPECT_EQ(saved_us(found[1]), 900 + 300);
}

TEST_F(Advice, ARateFromAGuessIsMarked) {
  const Priced found = only_finding("misaligned", [&] {
    p.run("aten::mm", "?[8000,1000] ?[1000,50257]", "ampere_bf16_s16816gemm_bf16_128x128_nn", 5 * ms);
  });
  EXPECT_HAS(found.evidence, "runs at ~161 TFLOP/s, where an aligned one here reaches 896");
}

TEST_F(Advice, ANarrowKernelBesideComputeIsLeftAlone) {
  EXPECT_EQ(rules_for([&] {
              Activity& narrow = p.launch("exchange", 3 * ms);
              narrow.geometry.grid = {20, 1, 1};
              narrow.stream = 99;
              *narrow.start -= 900 * us;
            }),
            Names{});
}

/// The change for a collective that `around` runs.
std::string change_for(std::string_view collective,
                       const std::function<void(Program&, const Scene::Body&)>& around) {
  Program p;
  p.step(1, [&] {
    p.healthy_work();
    around(p,
           [&] { p.run("record_param_comms", "", fmt::format("ncclDevKernel_{}_RING_LL", collective), ms); });
  });
  return p.advice().at(0).change;
}

TEST(CollectiveAdvice, NamesTheOptionsOfTheFsdpThatRanIt) {
  const auto in_range = [](std::string_view name) {
    return [name](Program& p, const Scene::Body& body) { p.range(name, [&] { p.range("nccl:all", body); }); };
  };
  EXPECT_HAS(change_for("AllGather", in_range("FullyShardedDataParallel._pre_forward")), "forward_prefetch");
  EXPECT_HAS(change_for("AllGather", in_range("FSDP::all_gather (layers.0)")), "reshard_after_forward");
  EXPECT_LACKS(change_for("AllGather", in_range("FSDP::all_gather (layers.0)")), "forward_prefetch");
  EXPECT_HAS(change_for("AllReduce", in_range("FSDP::post_backward_reduce")), "set_requires_gradient_sync");
  EXPECT_LACKS(change_for("AllGather", in_range("FullyShardedDataParallel.forward")), "prefetch");
}

TEST(CollectiveAdvice, NamesDdpOnlyForTheGradientsThatItReduces) {
  const auto in_node = [](std::string_view wrapper, std::string_view node) {
    return [=](Program& p, const Scene::Body& body) { p.range(wrapper, {}), p.op(node, "", body); };
  };
  const std::string_view ddp = "DistributedDataParallel.forward";
  EXPECT_HAS(change_for("AllReduce", in_node(ddp, "torch::autograd::AccumulateGrad")), "bucket_cap_mb");
  EXPECT_LACKS(change_for("AllReduce", in_node(ddp, "_CopyToModelParallelRegionBackward")), "DDP");
  EXPECT_LACKS(change_for("AllReduce", in_node("FSDP::pre_forward", "torch::autograd::AccumulateGrad")),
               "DDP");
  EXPECT_LACKS(change_for("AllReduce", in_node("forward", "torch::autograd::AccumulateGrad")), "no_sync");
}

TEST(CollectiveAdvice, PointsAtAStragglerOrAsksForThePeers) {
  const Finding exposed{.rule = "exposed_collectives", .change = "Hide them"};
  EXPECT_EQ(advice::change_for(exposed, "rank 3", true),
            "Look first at rank 3, which the others wait for. Hide them");
  EXPECT_EQ(advice::change_for(exposed, "", true), "Hide them");
  EXPECT_HAS(advice::change_for(exposed, "", false), "Hide them. Given all ranks' traces");
  EXPECT_EQ(advice::change_for({.rule = "misaligned", .change = "Pad"}, "rank 3", true), "Pad");
}

TEST_F(Advice, AGpuTooOldForTritonIsNotToldToCompile) {
  p.trace().devices.front().architecture = {Vendor::nvidia, 6, 1};
  const std::vector<Priced> found = advice_for([&] {
    p.streaming("aten::neg"), p.streaming("aten::exp");
    p.tiny_kernels(200 * us);
  });
  ASSERT_EQ(found.size(), 2U);
  for (const Finding& finding : found) EXPECT_LACKS(finding.change, "torch.compile");
}

TEST(AdviceWithoutPyTorch, NamesNoneOfItsOptions) {
  Program p;
  p.trace().format = "Nsight Systems";
  p.step(1, [&] {
    p.launch("ampere_sgemm_128x64_nn", ms);
    p.launch("cudnn::nchwToNhwcKernel", ms);
    p.launch("ncclDevKernel_AllReduce_Sum", ms);
    p.copy("Memcpy HtoD (Pinned -> Device)");
  });
  const std::vector<Finding> found = p.advice();
  ASSERT_EQ(found.size(), 4U);
  for (const Finding& finding : found) {
    EXPECT_LACKS(finding.change, "torch");
    EXPECT_LACKS(finding.change, "=True");
  }
}

TEST_F(Advice, AServingEngineCapturesItsOwnGraphs) {
  const Priced found = only_finding(
      "launch_bound", [&] { p.op("vllm::unified_attention", "", [&] { p.tiny_kernels(100 * us); }); });
  EXPECT_HAS(found.change, "Have the engine capture");
}

std::string change_for_update(std::string_view optimizer, std::string_view op,
                              std::string_view earlier_op = "aten::t") {
  Program p;
  p.step(1, [&] {
    p.op(earlier_op, "");
    p.range(fmt::format("Optimizer.step#{0}.step", optimizer), [&] {
      for (const char* name : {"add_", "mul_", "div_"}) p.run(fmt::format("{}{}", op, name), "", "k", ms);
    });
  });
  return p.advice().at(0).change;
}

TEST(OptimizerAdvice, NamesOnlyASwitchThatItHasAndThatIsOff) {
  EXPECT_EQ(change_for_update("SGD", "aten::"), "Pass fused=True to torch.optim.SGD");
  EXPECT_EQ(change_for_update("RMSprop", "aten::"), "Pass foreach=True to torch.optim.RMSprop");
  EXPECT_EQ(change_for_update("RMSprop", "aten::_foreach_"), "Wrap its step in torch.compile");
  EXPECT_EQ(change_for_update("Lion", "aten::"), "Wrap its step in torch.compile");
  EXPECT_LACKS(change_for_update("SGD", "aten::", "aten::embedding_sparse_backward"), "fused=True");
  EXPECT_HAS(change_for_update("SGD", "aten::", "AddmmBackward"), "upgrade PyTorch");
}

TEST_F(Advice, ALoaderThatUsesTheGpuCannotSimplyGetWorkers) {
  const Priced found = only_finding("data_loading", [&] {
    p.range("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", [&] {
      p.pause(4 * ms);
      p.run("aten::flip", "", "k", us);
    });
  });
  EXPECT_HAS(found.change, "Move the GPU work out");
}

TEST_F(Advice, AddingToGradientsIsNoChainToCompile) {
  EXPECT_EQ(rules_for([&] {
              for (int i = 0; i < 3; ++i)
                p.op("torch::autograd::AccumulateGrad", "", [&] { p.streaming("aten::add_"); });
            }),
            Names{});
}

}  // namespace
}  // namespace kprof::advice
