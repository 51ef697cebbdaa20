#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "bench/search.h"
#include "bench/tuning_table.h"
#include "bench/worker.h"
#include "core/lists.h"
#include "core/scratch_folder.h"
#include "gen/ops/library.h"
#include "gen/run/compilers.h"
#include "os/environment.h"
#include "os/files.h"
#include "os/vendor_library.h"

namespace kprof::bench {
namespace {

using gen::Schedule;

/// The model likes wide tiles a little better, and thinks that packing costs a fifth.
gen::Candidates grid_of_schedules() {
  gen::Candidates all;
  for (const int pack : {0, 1, 2}) {
    for (const int tile_n : {256, 128, 64}) {
      for (const int stages : {4, 3, 2}) {
        for (const int order : {8, 4, 16}) {
          all.push_back({{.tile_n = tile_n, .stages = stages, .order = order, .pack = pack},
                         1e6 * (pack ? 1.2 : 1) * (1 + 16.0 / tile_n)});
        }
      }
    }
  }
  return all;
}

std::vector<Schedule> search(std::size_t count, const std::function<double(const Schedule&)>& time_of) {
  const gen::Candidates all = grid_of_schedules();
  Search search(all);
  search.take(0);
  std::vector<Schedule> tried;
  std::size_t best = 0;
  for (std::optional<std::size_t> next = 0; next && tried.size() < count; next = search.take_next(best)) {
    const double time = time_of(tried.emplace_back(all[*next].schedule));
    search.learn(*next, time);
    if (time < time_of(all[best].schedule)) best = *next;
  }
  return tried;
}

TEST(Search, TriesEachValueOnceBeforeAnyOtherOrderOrStages) {
  const std::vector<Schedule> tried = search(5, [](const Schedule&) { return 1; });
  const auto values_of = [&](int Schedule::* field) {
    const std::vector<int> values = transformed(tried, field);
    return std::set(values.begin(), values.end());
  };
  EXPECT_EQ(values_of(&Schedule::pack), (std::set{0, 1, 2}));
  EXPECT_EQ(values_of(&Schedule::tile_n), (std::set{64, 128, 256}));
  EXPECT_EQ(values_of(&Schedule::order), std::set{8});
  EXPECT_EQ(values_of(&Schedule::stages), std::set{4});
}

TEST(Search, CombinesGainsThatTheModelDoesNotKnowOf) {
  const auto time_of = [](const Schedule& s) {
    return (s.pack == 2 ? 0.8 : 1) * (s.tile_n == 128 ? 0.9 : 1);
  };
  EXPECT_EQ(std::ranges::min(transformed(search(6, time_of), time_of)), 0.8 * 0.9);
}

TEST(Search, LeavesAValueThatFailsUntilLastAndEndsWithTheCandidates) {
  const auto time_of = [](const Schedule& s) { return s.pack == 1 ? INFINITY : 1; };
  EXPECT_EQ(std::ranges::count(search(30, time_of), 1, &Schedule::pack), 1);
  EXPECT_EQ(search(1000, time_of).size(), grid_of_schedules().size());
}

TEST(Worker, AWaitOffTheClockIsNoHangButWhatFollowsCanBe) {
  Worker worker([](const std::string& question) {
    Worker::off_the_clock([] { std::this_thread::sleep_for(std::chrono::milliseconds(1500)); });
    if (question == "hang") pause();
    return question;
  });
  EXPECT_EQ(worker.ask("echo", 1), "echo");
  EXPECT_THROW(worker.ask("hang", 1), Error);
}

TEST(Spills, AreReadFromWhatPtxasSays) {
  const auto spilled_with = [](int values) {
    return gen::spilled_bytes(fmt::format(R"(
        extern "C" __global__ void __launch_bounds__(1024, 2) reverse(volatile float* data) {{
          float held[{0}];
          _Pragma("unroll") for (int i = 0; i < {0}; ++i) held[i] = data[i];
          _Pragma("unroll") for (int i = 0; i < {0}; ++i) data[i] = held[{0} - 1 - i];
        }})",
                                          values),
                              gen::parse_target("sm_80"));
  };
  try {
    EXPECT_EQ(spilled_with(8), 0);
    EXPECT_GE(spilled_with(64), 4 * (64 - 32));  // two such blocks leave a thread 32 registers
  } catch (const MissingTool& missing) {
    GTEST_SKIP() << missing.what();
  }
}

gen::Program program_of(std::string_view op, std::string_view params) {
  return gen::instantiate(gen::find_op(op), gen::parse_assignments(params));
}

/// What is wrong with each entry that today's kprof would not use.
std::vector<std::string> stale_entries(std::string_view table) {
  std::vector<std::string> stale;
  for (const auto& [key, tuned] : parse_tuning_table(table)) {
    const gen::Program program = program_of(key.op, key.params);
    const gen::Target target = gen::parse_target(key.target, key.threads);
    const auto is_tuned = [&](const gen::Candidate& each) {
      return to_text(each.schedule) == tuned.schedule;
    };
    if (TuningKey(program, target, key.device) != key) stale.push_back("another definition: " + key.params);
    if (std::ranges::none_of(list_schedules(program, target), is_tuned))
      stale.push_back("an illegal schedule: " + key.params);
  }
  return stale;
}

class ShippedTable : public testing::Test {
 protected:
  ShippedTable() { set_environment("KPROF_TUNING_TABLE", scratch.path() / "tuning.json"); }
  ~ShippedTable() override { set_environment("KPROF_TUNING_TABLE", ""); }

  static std::string table_with(const TuningKey& key, std::string_view schedule) {
    return fmt::format(R"({{"kprof_tuning_table": 1, "entries": [{{"op": "{}", "params": "{}", "target": "{}",
        "threads": 0, "device": "{}", "schedule": "{}", "ns": 1, "candidates": 1, "complete": true,
        "definition": "{}"}}]}})",
                       key.op, key.params, key.target, key.device, schedule, key.definition);
  }
  std::string schedule(std::size_t candidate) const { return to_text(legal[candidate].schedule); }

  ScratchFolder scratch;
  gen::Program program = program_of("matmul", "m=512,n=512,k=512,dtype=bf16");
  gen::Target target = gen::parse_target("sm_90a");
  gen::Candidates legal = list_schedules(program, target);
  TuningKey key{program, target, "One GPU"};
  TuningKey of_other_device{program, target, "Another GPU"};
  TuningTable::Warn fail = [](const std::string& warning) { ADD_FAILURE() << warning; };
};

TEST_F(ShippedTable, HasNoStaleEntry) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(stale_entries(shipped_tuning_table()), Texts());

  EXPECT_EQ(stale_entries(table_with(key, schedule(3))), Texts());
  EXPECT_EQ(stale_entries(table_with(key, "tile_m=7")), Texts{"an illegal schedule: " + key.params});
  key.definition = "000000000000";
  EXPECT_EQ(stale_entries(table_with(key, schedule(3))), Texts{"another definition: " + key.params});
}

TEST_F(ShippedTable, ServesWhereTheUsersHasNothingAndIsNoFinishedTuning) {
  TuningTable table(fail, table_with(key, schedule(3)));
  const TuningTable::Found found = table.find(key, legal, false).value();
  EXPECT_EQ(std::pair(found.candidate, found.is_complete), std::pair(std::size_t{3}, false));
  EXPECT_FALSE(table.find(of_other_device, legal, false));
  EXPECT_EQ(table.find(of_other_device, legal, true).value().candidate, 3U);
  EXPECT_TRUE(table.has(of_other_device));
  EXPECT_EQ(table.params_of("matmul"), std::vector{key.params});
}

TEST_F(ShippedTable, YieldsToTheUsersAndIsNotCopiedThere) {
  TuningTable table(fail, table_with(key, schedule(3)));
  table.store(of_other_device, {schedule(5)});
  EXPECT_EQ(table.find(key, legal, true).value().candidate, 5U);
  EXPECT_EQ(parse_tuning_table(contents_of(TuningTable::file())).size(), 1U);
  table.store(key, {schedule(7)});
  EXPECT_EQ(table.find(key, legal, false).value().candidate, 7U);
}

TEST_F(ShippedTable, AnEntryThatIsNotLegalHereIsPassedOverInSilence) {
  EXPECT_FALSE(TuningTable(fail, table_with(key, "tile_m=7")).find(of_other_device, legal, true));
}

}  // namespace
}  // namespace kprof::bench
