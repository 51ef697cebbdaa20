#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "tests/advice/program.h"

namespace kprof::advice {
namespace {

TEST_F(Advice, UnfusedAttentionTakesItsMisalignmentAndItsPlace) {
  const Priced found = only_finding("unfused_attention", [&] {
    for (const char* module : {"GPT.blocks.0.attn", "GPT.blocks.1.attn"})
      p.span(Span::Kind::module, module,
             [&] { p.span(Span::Kind::frame, "model.py:7", [&] { p.attention(1001); }); });
  });
  EXPECT_EQ(found.title, "Unfused attention on a misaligned sequence length, 1001");
  EXPECT_HAS(found.evidence, "run at 21.4 TFLOP/s, where an aligned one here reaches 896");
  EXPECT_EQ(found.module, "GPT.blocks.*.attn");
  EXPECT_EQ(found.source, "model.py:7");
  EXPECT_EQ(saved_us(found), 3000 - 51);  // four GEMMs still move 12.8 MB each
}

TEST_F(Advice, UnfusedAttentionIncludesItsBackwardPass) {
  const Priced found = only_finding("unfused_attention", [&] {
    p.attention(1000);
    p.op("SoftmaxBackward0", "", [&] { p.run("aten::_softmax_backward_data", "", "k", 700 * us); }).sequence =
        2;
  });
  EXPECT_EQ(found.title, "Unfused attention at sequence length 1000");
  EXPECT_EQ(saved_us(found), 2200 - 26);
}

TEST_F(Advice, AttentionAtLengthsThatVaryIsOneFinding) {
  const Priced found = only_finding("unfused_attention", [&] {
    for (int length = 900; length < 1000; ++length) p.attention(length);
  });
  EXPECT_EQ(found.title, "Unfused attention at 100 sequence lengths, from 900 to 999");
  EXPECT_GT(saved_us(found), 145'000);
}

TEST_F(Advice, MisalignedSizesThatVaryAreOneFindingBesideALargeOne) {
  const std::vector<Priced> found = advice_for([&] {
    p.run("aten::mm", "bf16[8000,1000] bf16[1000,50257]", "nvjet_tst", 70 * ms);
    for (int n = 1001; n < 1200; n += 2)
      p.run("aten::mm", fmt::format("bf16[800,800] bf16[800,{}]", n), "nvjet_tst", ms);
  });
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].title, "100 misaligned sizes, from 1001 to 1199");
  EXPECT_EQ(found[1].title, "Misaligned dimension, n=50257");
}

TEST_F(Advice, APlaceIsNamedOnlyIfItHasMuchOfTheTime) {
  const Priced found = only_finding("launch_bound", [&] {
    p.range("decode", [&] {
      for (int line = 0; line < 9; ++line)
        p.span(Span::Kind::frame, fmt::format("model.py:{}", line), [&] { p.tiny_kernels(100 * us); });
    });
  });
  EXPECT_EQ(found.source, "");
  EXPECT_EQ(found.range, "decode");
}

TEST_F(Advice, BatchedGemmsWithoutASoftmaxAreNoAttention) {
  EXPECT_EQ(rules_for([&] { p.attention(1000, "aten::cumsum"); }), Names{});
}

TEST_F(Advice, AClassifiersSoftmaxIsNoAttention) {
  EXPECT_EQ(rules_for([&] { p.run("aten::_softmax", "bf16[8000,7000] -1 0", "k", ms), p.healthy_work(); }),
            Names{});
}

TEST_F(Advice, MisalignedNamesTheSizeAndWhatToPadItTo) {
  const Priced found = only_finding(
      "misaligned", [&] { p.run("aten::mm", "bf16[8000,1000] bf16[1000,50257]", "nvjet_tst", 5 * ms); });
  EXPECT_EQ(found.title, "Misaligned dimension, n=50257");
  EXPECT_HAS(found.change, "Pad 50257 to 50264");
  EXPECT_EQ(saved_us(found), 5000 - 921);
}

TEST_F(Advice, MisalignedTrustsAKernelsNameWhereThereAreNoShapes) {
  const Priced found = only_finding("misaligned", [&] {
    p.run("aten::mm", "", "cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_nn_align1", ms);
    p.run("aten::mm", "", "cutlass_80_tensorop_i16832gemm_s8_128x128_tn_align16", ms);
  });
  EXPECT_EQ(saved_us(found), 500);
}

TEST_F(Advice, AnOddNumberOfRowsOrAnOddSizeThatRunsWellIsNotMisaligned) {
  EXPECT_EQ(rules_for([&] {
              p.run("aten::mm", "bf16[50257,1000] bf16[1000,8000]", "nvjet_tst", 5 * ms);
              p.run("aten::mm", "bf16[8000,1000] bf16[1000,50257]", "nvjet_tst", 1200 * us);
            }),
            Names{});
}

constexpr std::string_view f32_gemm = "f32[4000,4000] f32[4000,4000]";

TEST_F(Advice, F32OffTensorCores) {
  const Priced found = only_finding(
      "f32_off_tensor_cores", [&] { p.run("aten::mm", f32_gemm, "ampere_sgemm_128x64_nn", 1500 * us); });
  EXPECT_HAS(found.change, "set_float32_matmul_precision");
  EXPECT_EQ(saved_us(found), 1500 - 128);
}

TEST_F(Advice, Tf32IsOnTheTensorCoresAlready) {
  EXPECT_EQ(rules_for([&] {
              p.run("aten::mm", f32_gemm, "cutlass_80_tensorop_s1688gemm_128x128_nn_align4", 1500 * us);
            }),
            Names{});
}

TEST(AdviceWithoutPeaks, GoesByTheArchitecture) {
  for (const int major : {6, 8}) {
    Program p;
    p.trace().devices = {{.name = "Unlisted GPU", .architecture = {Vendor::nvidia, major, 1}}};
    p.run("aten::mm", f32_gemm, "maxwell_sgemm_128x64_nn", 1500 * us);
    const std::vector<Finding> found = p.advice();
    EXPECT_EQ(found.size(), major == 8 ? 1U : 0U);
    for (const Finding& finding : found) EXPECT_HAS(finding.change, "set_float32_matmul_precision");
  }
}

TEST(AdviceWithoutTensorCores, LeavesF32Alone) {
  Program p(100);
  p.run("aten::mm", f32_gemm, "ampere_sgemm_128x64_nn", 1500 * us);
  EXPECT_TRUE(p.advice().empty());
}

TEST_F(Advice, LayoutConversions) {
  const Priced found = only_finding("layout_conversions", [&] {
    p.op("aten::cudnn_convolution", "", [&] {
      p.launch("cudnn::nchwToNhwcKernel", 100 * us);
      p.launch("sm90_xmma_fprop_implicit_gemm_bf16bf16", ms);
      p.launch("cudnn::nhwcToNchwKernel", 50 * us);
    });
  });
  EXPECT_EQ(saved_us(found), 150);
}

TEST_F(Advice, ASlightConversionIsNotWorthTelling) {
  EXPECT_EQ(rules_for([&] { p.run("aten::cudnn_convolution", "", "cudnn::nchwToNhwcKernel", 10 * us); }),
            Names{});
}

TEST_F(Advice, FusableChains) {
  const Priced found = only_finding("fusable_chains", [&] {
    for (const char* op : {"aten::neg", "aten::exp", "aten::sqrt"}) p.streaming(op);
  });
  EXPECT_HAS(found.evidence, "neg → exp → sqrt");
  EXPECT_EQ(saved_us(found), 750 - 200);
}

TEST_F(Advice, LoneOpsAndCompiledOnesAreNoChain) {
  EXPECT_EQ(rules_for([&] {
              p.streaming("aten::relu");
              p.healthy_work();
              p.op("CompiledFunction", "", [&] { p.streaming("aten::neg"), p.streaming("aten::exp"); });
            }),
            Names{});
}

TEST_F(Advice, UnfusedOptimizer) {
  const Priced found = only_finding("unfused_optimizer", [&] {
    p.range("Optimizer.step#AdamW.step", [&] {
      for (const char* op : {"aten::_foreach_lerp_", "aten::_foreach_sqrt", "aten::_foreach_addcdiv_"})
        p.run(op, "", "k", 100 * us);
    });
  });
  EXPECT_EQ(found.change, "Pass fused=True to torch.optim.AdamW, in place of any foreach=True");
  EXPECT_EQ(saved_us(found), 200);
}

TEST_F(Advice, AFusedOptimizerIsLeftAlone) {
  EXPECT_EQ(rules_for([&] {
              p.range("Optimizer.step#AdamW.step", [&] {
                p.run("aten::_foreach_add_", "", "k", 100 * us);
                p.run("aten::_fused_adamw_", "", "k", ms);
              });
            }),
            Names{});
}

TEST_F(Advice, ZeroedGradients) {
  const Priced found = only_finding("zeroed_gradients", [&] {
    p.range("Optimizer.zero_grad#SGD.zero_grad",
            [&] { p.streaming("aten::zero_"), p.streaming("aten::zero_"); });
  });
  EXPECT_EQ(saved_us(found), 500);
}

TEST_F(Advice, OtherZerosAreNoGradients) {
  EXPECT_EQ(rules_for([&] { p.streaming("aten::zero_"); }), Names{});
}

TEST_F(Advice, TooFewBlocks) {
  const Priced found =
      only_finding("too_few_blocks", [&] { p.launch("my_scan", ms).geometry.grid = {5, 2, 1}; });
  EXPECT_HAS(found.evidence, "10 blocks for 100 multiprocessors");
  EXPECT_EQ(saved_us(found), 900);
}

TEST_F(Advice, AFullGridOrAnUnknownOneHasEnoughBlocks) {
  EXPECT_EQ(rules_for([&] { p.launch("my_scan", ms).geometry.grid = {96, 1, 1}, p.launch("my_scan", ms); }),
            Names{});
}

TEST_F(Advice, PageableCopies) {
  const Priced found = only_finding("pageable_copies", [&] { p.copy("Memcpy HtoD (Pageable -> Device)"); });
  EXPECT_HAS(found.evidence, "at 10.0 GB/s");
  EXPECT_EQ(saved_us(found), 500);
}

TEST_F(Advice, ExposedCopies) {
  EXPECT_EQ(saved_us(only_finding("exposed_copies", [&] { p.copy("Memcpy DtoH (Device -> Pinned)"); })), 500);
}

TEST_F(Advice, CopiesBehindComputeCostNothing) {
  EXPECT_EQ(rules_for([&] {
              p.copy("Memcpy HtoD (Pageable -> Device)");
              p.copy("Memcpy HtoD (Pinned -> Device)");
              p.launch("k", ms);
            }),
            Names{});
}

TEST(AdviceWithoutSteps, DoesNotMindLoadingTheModel) {
  Program p;
  p.copy("Memcpy HtoD (Pageable -> Device)");
  p.launch("ncclDevKernel_Broadcast", 20 * ms);
  p.wait();
  for (int i = 0; i < 100; ++i) p.pause(400 * us), p.copy("Memcpy HtoD (Pageable -> Device)"), p.wait();
  p.pause(50 * ms);
  p.healthy_work();
  EXPECT_TRUE(p.advice().empty());
}

TEST_F(Advice, OnlyTheExposedPartOfACollectiveCounts) {
  const Priced found = only_finding("exposed_collectives",
                                    [&] { *p.launch("ncclDevKernel_AllReduce_Sum", ms).start -= 600 * us; });
  EXPECT_EQ(found.title, "Exposed all_reduce");
  EXPECT_EQ(saved_us(found), 400);
}

TEST_F(Advice, TheRemedyForASyncFollowsItsCulprit) {
  for (const auto& [op, words] : {std::pair("aten::item", ".item() only every"),
                                  {"aten::is_nonzero", "Do not branch"},
                                  {"aten::index", "Keep indices"},
                                  {"aten::to", "non_blocking=True"}}) {
    Program each;
    each.step(1, [&] {
      each.healthy_work();
      each.op(op, "", [&] { each.wait(); });
      each.tiny_kernels(22 * us);
    });
    EXPECT_HAS(each.advice().at(0).change, words);
  }
}

TEST_F(Advice, ASyncOutsideAnyOpIsPlacedByItsRange) {
  const Priced found = finding_of("host_syncs", [&] {
    p.range("log items", [&] { p.wait("cudaDeviceSynchronize"); });
    p.tiny_kernels(22 * us);
  });
  EXPECT_HAS(found.evidence, "for cudaDeviceSynchronize in log items");
  EXPECT_HAS(found.change, "Remove torch.cuda.synchronize()");
}

TEST_F(Advice, AStepThatUsesGraphsIsNotToldToUseThem) {
  const Priced found = only_finding("launch_bound", [&] {
    p.launch("k", ms).in_graph = true;
    p.tiny_kernels(200 * us);
  });
  EXPECT_HAS(found.change, "in CUDA graphs already");
}

TEST_F(Advice, ASlowOpOnTheHostCanSaveAllItsTime) {
  const Priced found = only_finding("host_work", [&] {
    p.op("aten::unflatten_dense_tensors", "", [&] { p.pause(9 * ms); }), p.healthy_work();
  });
  EXPECT_HAS(found.change, "slow on the host");
  EXPECT_EQ(saved_us(found), 7999);
}

TEST_F(Advice, AHiddenCollectiveCostsNothing) {
  EXPECT_EQ(rules_for([&] { *p.launch("ncclDevKernel_AllReduce_Sum", ms).start -= ms; }), Names{});
}

TEST_F(Advice, HostSyncs) {
  const Priced found = finding_of("host_syncs", [&] {
    p.op("aten::item", "", [&] { p.wait(); });
    p.tiny_kernels(22 * us);
  });
  EXPECT_HAS(found.evidence, "100% of it for aten::item");
  EXPECT_EQ(saved_us(found), 383);  // the kernels then run 1 µs apart
}

TEST_F(Advice, ASyncThatLeavesNoGapCostsNothing) {
  EXPECT_EQ(rules_for([&] { p.wait(), p.healthy_work(); }), Names{});
}

TEST_F(Advice, LaunchBound) {
  const Priced found = only_finding("launch_bound", [&] { p.tiny_kernels(100 * us); });
  EXPECT_HAS(found.evidence, "median kernel of 2.00 µs");
  EXPECT_EQ(saved_us(found), 953);
}

TEST_F(Advice, TinyKernelsThatAreQueuedInTimeAreNotLaunchBound) {
  EXPECT_EQ(rules_for([&] { p.tiny_kernels(10 * us); }), Names{});
}

constexpr std::string_view loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";

TEST_F(Advice, DataLoading) {
  const Priced found =
      only_finding("data_loading", [&] { p.range(loader, [&] { p.pause(4 * ms); }), p.healthy_work(); });
  EXPECT_HAS(found.change, "num_workers above 0");
  EXPECT_EQ(saved_us(found), 2999);
}

TEST_F(Advice, LoadingBehindComputeCostsNothing) {
  EXPECT_EQ(rules_for([&] { p.range(loader, [&] { p.pause(900 * us); }), p.healthy_work(); }), Names{});
}

TEST_F(Advice, HostWorkCanHideOnlyBehindWhatTheGpuDoes) {
  const Priced found = finding_of("host_work", [&] {
    p.healthy_work(), p.wait();
    p.range("decode", [&] { p.pause(3 * ms); });
  });
  EXPECT_HAS(found.evidence, "100% of it in decode");
  EXPECT_HAS(found.change, "Overlap it");
  EXPECT_EQ(saved_us(found), 2000);
}

TEST_F(Advice, HostWorkThatOverlapsAlreadyMustGetFaster) {
  const Priced found =
      only_finding("host_work", [&] { p.range("decode", [&] { p.pause(9 * ms); }), p.healthy_work(); });
  EXPECT_HAS(found.change, "Make that work faster");
  EXPECT_EQ(saved_us(found), 7999);
}

TEST_F(Advice, HostWorkBehindComputeCostsNothing) {
  EXPECT_EQ(rules_for([&] { p.range("decode", [&] { p.pause(900 * us); }), p.healthy_work(); }), Names{});
}

TEST(Savings, AreRankedAndTogetherGrowButLeaveTheHealthyWork) {
  EXPECT_TRUE(rc::check([] {
    Program p;
    const std::vector<Scene::Body> faults{
        [&] { p.attention(1001); },
        [&] { p.streaming("aten::exp"); },
        [&] { p.tiny_kernels(100 * us); },
        [&] { p.wait(); },
        [&] { p.pause(3 * ms); },
        [&] {
          p.op("aten::mm", "f32[4001,4001] f32[4001,4001]",
               [&] { p.launch("ampere_sgemm_32x32_nn", 9 * ms).geometry.grid = {4, 1, 1}; });
        },
        [&] {
          p.range("Optimizer.step#Adam.step",
                  [&] { p.streaming("aten::sqrt"), p.pause(400 * us), p.streaming("aten::neg"); });
        }};
    p.step(1, [&] {
      p.healthy_work();
      for (const std::size_t i :
           *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, faults.size())))
        faults[i]();
    });
    const std::vector<Priced> findings = p.priced();
    for (const Priced& finding : findings) {
      RC_ASSERT(finding.saving.has_value() && finding.saving <= finding.saving_so_far);
      RC_ASSERT(static_cast<Nanoseconds>(p.analysis().windows.at(0).length - finding.saving_so_far.value()) >=
                ms);
    }
    RC_ASSERT(std::ranges::is_sorted(findings, std::greater(), &Priced::saving));
    RC_ASSERT(std::ranges::is_sorted(findings, {}, &Priced::saving_so_far));
  }));
}

}  // namespace
}  // namespace kprof::advice
