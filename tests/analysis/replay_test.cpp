#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>

#include "aggregate/pricing.h"
#include "analysis/replay/join.h"
#include "tests/support/scene.h"

namespace kprof::replay {
namespace {

constexpr Nanoseconds us = 1000;

/// Steps that have little in common. If `is_garbled`, records are missing, and times contradict their order.
Analysis random_run(bool is_garbled) {
  Scene scene;
  const auto time = [] { return *rc::gen::inRange<Nanoseconds>(1, 2000) * us; };
  const std::vector<Scene::Body> actions{
      [&] { scene.run("aten::mm", "", "k", time()); },
      [&] { scene.run("aten::relu", "", "k", time() / 100); },
      [&] { scene.launch("ncclDevKernel_AllReduce", time()).stream = 20; },
      [&] { scene.launch("k", time()).stream = 21; },
      [&] { is_garbled ? scene.orphan_kernel("k", time()) : scene.launch("k"); },
      [&] { scene.pause(time()); },
      [&] { scene.range("data", [&] { scene.pause(time()); }); },
      [&] { scene.wait(); },
      [&] { scene.wait("cudaDeviceSynchronize"); },
      [&] { scene.wait("cudaEventSynchronize"); },
  };
  for (int step = *rc::gen::inRange(0, 5); step < 5; ++step) {
    scene.step(step, [&] {
      actions.front()();
      for (const std::size_t i :
           *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, actions.size())))
        actions[i]();
    });
  }
  for (Activity& activity : scene.trace().activities) {
    if (is_garbled && *rc::gen::inRange(0, 4) == 0) activity.start = activity.start.value() + time() - time();
  }
  return scene.analyse();
}

Graph graph_of(const Analysis& analysis) {
  std::vector<Graph> graphs = build_graphs(analysis, ByWindow<bool>(analysis.windows.size(), true));
  RC_PRE(graphs.size() == 1U);
  label(graphs.front(), analysis);
  return std::move(graphs.front());
}

/// Some tasks at random take from none to three times their time.
Scenario random_change(Graph& graph) {
  for (Task& task : graph.tasks) task.user_factor = *rc::gen::element(1.0, 1.0, 0.0, 0.5, 3.0);
  return {.has_user_factors = true,
          .drops_syncs = *rc::gen::arbitrary<bool>(),
          .overlaps_own_code = *rc::gen::arbitrary<bool>()};
}

bool is_near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::max(a, 1.0); }

TEST(Replay, GivesTheMeasuredTimeOfEachStepIfNothingIsLost) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = graph_of(random_run(false));
    const Scenario unchanged;
    for (const replay::Run& step : single_steps(graph))
      RC_ASSERT(is_near(Replay(graph, step, unchanged).passage().time(), step.measured()));
  }));
}

TEST(Replay, HasNoEdgeFromALaterTaskWhateverTheTimes) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = graph_of(random_run(true));
    RC_ASSERT(std::ranges::is_sorted(graph.tasks, {}, &Task::issued));
    for (const TaskId id : graph.tasks.ids()) {
      for (const Edge& edge : graph.edges_of(id)) RC_ASSERT(edge.from >= TaskId(0) && edge.from < id);
    }
  }));
}

TEST(Replay, NeverGetsLongerWhenATaskGetsShorter) {
  EXPECT_TRUE(rc::check([] {
    Graph graph = graph_of(random_run(*rc::gen::arbitrary<bool>()));
    const Scenario scenario = random_change(graph);
    const Pricer pricer(graph);
    double time = pricer.time_of(scenario);
    for (Task& task : graph.tasks) {
      task.user_factor /= 2;
      const double before = std::exchange(time, pricer.time_of(scenario));
      RC_ASSERT(time <= before);
    }
  }));
}

TEST(Replay, HasAPathThatAddsUpToItsPeriod) {
  EXPECT_TRUE(rc::check([] {
    Graph graph = graph_of(random_run(false));
    Scenario scenario = random_change(graph);
    scenario.overlaps_own_code = false;
    for (const replay::Run& step : single_steps(graph)) {
      const Replay replay(graph, step, scenario);
      for (const auto& [from, to] : replay.passage().critical_cycle()) {
        PathTimes times;
        add_path(times, graph, replay.path(from, to));
        double length = 0;
        for (const auto& [name, time] : times) length += time;
        RC_ASSERT(is_near(length, replay.passage().from[from][to]));
      }
    }
  }));
}

TEST(Sketch, OfARankAloneReplaysAsItsGraphDoes) {
  EXPECT_TRUE(rc::check([] {
    Graph graph = graph_of(random_run(*rc::gen::arbitrary<bool>()));
    const Scenario scenario = random_change(graph);
    for (const replay::Run& step : single_steps(graph)) {
      const SharedStep shared = shared_step_of(graph, step, true);
      const Sketch sketch = sketch_of(graph, step, scenario);
      RC_ASSERT(shared.is_sound() && sketch.is_sound(shared.ends.size()));
      RC_ASSERT(is_near(Peers({{&shared, 1}}).passage({{&sketch, 1}}).period(),
                        Replay(graph, step, scenario).passage().period()));
    }
  }));
}

}  // namespace
}  // namespace kprof::replay
