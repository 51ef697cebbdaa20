#include <gtest/gtest.h>

#include "core/error.h"
#include "core/step_label.h"
#include "tests/support/cells.h"

namespace kprof {
namespace {

constexpr Nanoseconds us = 1000;
constexpr std::string_view product = "bf16[10,10] bf16[10,10]";  // 2,000 FLOPs

/// The parts of a training loop. Each product waits for the GPU, so steps do not overlap.
struct Program : Scene {
  std::int64_t sequence = 0;

  Span& multiply() {
    Span& span = run("aten::mm", product, "nvjet", 100 * us);
    wait();
    return span;
  }
  void model(std::string_view name, const Body& body) { span(Span::Kind::module, name, body); }
  void infer(std::string_view name = "Net") {
    model(name, [&] { multiply(); });
  }
  void forward() {
    model("Net", [&] { multiply().sequence = ++sequence; });
  }
  void backward() {
    op("MmBackward0", "", [&] { multiply(); }).sequence = sequence;
  }
  void update(const Body& closure = [] {}) {
    range("Optimizer.step#SGD.step", [&] {
      closure();
      run("aten::add_", "", "elementwise_kernel");
    });
  }
  void train() { forward(), backward(), update(); }
};

Rows steps_of(Scene& s, std::string_view columns = "step,phase,flops") { return rows_of(s, columns, "step"); }

TEST(StepLabel, HasManySpellings) {
  for (const char* label : {"Batch 7", "batch_7", "BATCH #7", "batch_idx=7", "Batch[7]", "step(7)", "iter-7",
                            "Batch 7/100", "batch 7 of 100", "Epoch 2, Batch 7", "epoch 2/5 step 7",
                            "TrainStep7", "global_step: 7", "mini-batch 7", "train/step 7", "ProfilerStep#7"})
    EXPECT_EQ(step_number(label), 7) << label;
  for (const char* label : {"batch", "7", "batch_size 7", "batch_norm 7", "Epoch 7", "step 7 forward",
                            "val batch 7", "step 7.5", "step[DECODE bs=7]", "Optimizer.step#7"})
    EXPECT_EQ(step_number(label), std::nullopt) << label;
}

TEST(Steps, NumbersThatStartAgainWithEachEpochCountOn) {
  Program p;
  for (const char* label : {"Batch 0", "Batch 1", "Batch 0", "Batch 1"}) p.range(label, [&] { p.train(); });
  EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "1|train|4000", "2|train|4000", "3|train|4000"}));
}

TEST(Steps, EndWithTheOptimizersAfterAllTheirMicroBatches) {
  Program p;
  p.run("aten::normal_", "f32[10]");
  for (int step = 0; step < 2; ++step) p.forward(), p.backward(), p.train(), p.update();
  EXPECT_EQ(steps_of(p, "step,phase,launches"), (Rows{"0|train|6", "1|train|6", "||1"}));
}

TEST(Steps, AnOptimizerForEachWeightInTheBackwardPassMakesOneStep) {
  Program p;
  for (int step = 0; step < 3; ++step) {
    p.forward(), p.forward();
    for (const std::int64_t sequence : {p.sequence, p.sequence - 1}) {
      p.op("MmBackward0", "", [&] { p.multiply(); }).sequence = sequence;
      p.op("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad", "", [&] { p.update(); });
    }
  }
  EXPECT_EQ(steps_of(p), (Rows{"0|train|8000", "1|train|8000", "2|train|8000"}));
}

TEST(Steps, InInferenceAreTheCallsOfModelsThatTakeTurns) {
  Program p;
  for (int step = 0; step < 3; ++step) {
    p.infer("Encoder");
    p.model("Decoder", [&] { p.multiply(), p.multiply(); });
    p.run("aten::argmax", "");
  }
  EXPECT_EQ(steps_of(p, "step,phase,launches"), (Rows{"0|eval|4", "1|eval|4", "2|eval|4"}));
}

TEST(Steps, TheUsersRangeGoesBeforeAllOthers) {
  const auto analysed = [](const std::string& name) {
    Program p;
    p.step(9, [&] {
      for (int i = 0; i < 2; ++i) p.range("my loop", [&] { p.train(); });
    });
    return p.analyse({.step_range = name});
  };
  EXPECT_EQ(rows_of(analysed("My*"), "step,flops,range", "step"), (Rows{"0|4000|", "1|4000|"}));
  EXPECT_THROW(analysed("loop"), FileError);
}

TEST(Evaluation, IsNoPartOfTheStepAfterItOrBeforeIt) {
  const Rows expected{"0|train|4000", "1|train|4000", "2|train|4000", "|eval|6000"};
  const auto validate = [](Program& p) { p.infer(), p.infer(), p.infer(); };
  for (const int place : {0, 1, 2, 3}) {
    Program p;
    for (int step = 0; step < 3; ++step) {
      const auto body = [&] {
        if (step == 1 && place < 2) validate(p);
        p.train();
        if (step == 1 && place == 2) validate(p);
      };
      place == 0 ? body() : p.step(step, body);
      if (step == 1 && place == 3) validate(p);
    }
    EXPECT_EQ(steps_of(p), expected) << place;
  }
}

TEST(Evaluation, ThatForgetsToTurnGradientsOffIsStillEvaluation) {
  Program p;
  p.train(), p.train();
  p.model("Net", [&] { p.multiply().sequence = ++p.sequence; });
  p.train();
  EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "1|train|4000", "2|train|4000", "|eval|2000"}));
}

TEST(Evaluation, ATeacherInEveryStepIsTraining) {
  Program p;
  for (int step = 0; step < 3; ++step) {
    for (int batch = 0; step == 2 && batch < 5; ++batch) p.infer();
    p.infer("Teacher"), p.train();
  }
  EXPECT_EQ(steps_of(p), (Rows{"0|train|6000", "1|train|6000", "2|train|6000", "|eval|10000"}));
}

TEST(Evaluation, AfterEveryStepIsNoTeacher) {
  for (const bool is_marked : {false, true}) {
    Program p;
    const auto body = [&] { p.train(), p.infer(); };
    for (int step = 0; step < 3; ++step) is_marked ? p.step(step, body) : body();
    EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "1|train|4000", "2|train|4000", "|eval|6000"})) << is_marked;
  }
}

TEST(Evaluation, ARangeNamedForItCountsEvenInEveryStep) {
  Program p;
  for (int step = 0; step < 2; ++step) {
    p.step(step, [&] {
      p.train();
      p.range("validation_step", [&] { p.infer(); });
    });
  }
  EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "1|train|4000", "|eval|4000"}));
}

TEST(Evaluation, AMarkedStepThatOnlyEvaluatesHasNoNumber) {
  Program p;
  for (int step = 0; step < 4; ++step) p.step(step, [&] { step % 3 == 0 ? p.train() : p.infer(); });
  EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "3|train|4000", "|eval|4000"}));
}

TEST(Evaluation, AStepThatReplaysAGraphMayTrainInIt) {
  Program p;
  p.step(0, [&] { p.train(); });
  p.step(1, [&] {
    p.record().kind = ApiCall::Kind::graph_launch;
    p.recorded_kernel("captured").in_graph = true;
    p.multiply();
  });
  EXPECT_EQ(steps_of(p, "step,phase"), (Rows{"0|train", "1|"}));
}

TEST(Evaluation, EndsWhereAGraphIsReplayedForTheOptimizer) {
  Program p;
  for (int step = 0; step < 3; ++step) {
    if (step == 1) p.infer();
    p.record().kind = ApiCall::Kind::graph_launch;
    p.recorded_kernel("captured").in_graph = true;
    p.update();
  }
  EXPECT_EQ(steps_of(p, "step,phase,launches").back(), "|eval|1");
}

TEST(Closure, ItsPassesKeepTheirDirectionsAndAreNotInTheOptimizersRange) {
  Program p;
  p.update([&] {
    p.multiply().sequence = ++p.sequence;
    p.backward();
    p.run("aten::dot", "");
    p.multiply().sequence = ++p.sequence;
    p.backward();
  });
  const std::string own = "|Optimizer.step#SGD.step";
  EXPECT_EQ(rows_of(p, "direction,range"),
            (Rows{"forward|", "backward|", own, "forward|", "backward|", own}));
}

TEST(Closure, TheFirstStepTrainsToo) {
  Program p;
  for (int step = 0; step < 2; ++step) p.update([&] { p.forward(), p.backward(); });
  EXPECT_EQ(steps_of(p), (Rows{"0|train|4000", "1|train|4000"}));
}

TEST(Within, KeepsWhatAnyThreadOfTheProcessLaunchedMeanwhile) {
  Program p;
  p.launch("before");
  p.range("backward pass", [&] {
    p.range("inner", [&] { p.launch("nested"); });
    p.on_thread({1, 2}), p.launch("autograd");
    p.on_thread({2, 3}), p.launch("other process");
  });
  p.on_thread({1, 1}), p.launch("after");
  EXPECT_EQ(rows_of(p, "kernel", "launch", {.within = {"Backward*"}}), (Rows{"nested", "autograd"}));
}

TEST(SteadySteps, OneThatCompilesIsWarmUpWhereverItIs) {
  Program p;
  for (int step = 0; step < 3; ++step) {
    p.step(step, [&] {
      if (step < 2) p.range("_compile.compile_inner (dynamo_timed)", [] {});
      p.train();
    });
  }
  EXPECT_EQ(steps_of(p, "warm_up"), (Rows{"yes", "yes", "no"}));
}

TEST(SteadySteps, CompilingAllThroughTheRunIsNoWarmUp) {
  Program p;
  for (int step = 0; step < 8; ++step) {
    p.step(step, [&] {
      if (step % 2 == 1) p.range("_compile.compile_inner (dynamo_timed)", [] {});
      p.train();
    });
  }
  EXPECT_EQ(steps_of(p, "warm_up"), Rows(8, "no"));
}

TEST(SteadySteps, ASpikeIsSlowAndDoesNotHideWarmUp) {
  Program p;
  int step = 0;
  for (const Nanoseconds time : {900, 100, 100, 5000, 100, 100})
    p.step(step++, [&] { p.launch("k"), p.pause(time * us); });
  EXPECT_EQ(steps_of(p, "warm_up,slow"), (Rows{"yes|no", "no|no", "no|no", "no|yes", "no|no", "no|no"}));
}

TEST(SteadySteps, OneEndOfAStepIsNotWhole) {
  Program p;
  p.step(0, [&] { p.launch("c"); });
  for (int step = 1; step < 3; ++step) p.step(step, [&] { p.launch("a"), p.launch("b"), p.launch("c"); });
  p.step(3, [&] { p.launch("a"), p.launch("b"); });
  EXPECT_EQ(steps_of(p, "whole"), (Rows{"no", "yes", "yes", "no"}));
}

TEST(StartUp, IsLoadingAndCompilationInATraceWithoutSteps) {
  Program p;
  p.transfer(Activity::Kind::memcpy, "Memcpy HtoD", 100'000'000);
  p.pause(200'000 * us);
  p.multiply();
  p.range("CachingAutotuner.benchmark_all_configs (dynamo_timed)", [&] { p.launch("trial"); });
  p.multiply();
  EXPECT_EQ(rows_of(p, "phase"), (Rows{"start_up", "", "start_up", ""}));
}

}  // namespace
}  // namespace kprof
