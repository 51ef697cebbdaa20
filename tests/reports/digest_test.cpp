#include <gtest/gtest.h>

#include "reports/pages/summary.h"
#include "tests/support/cells.h"

namespace kprof {
namespace {

using Runs = std::map<int, int>;

TEST(WindowSet, JoinsNumbersIntoRunsInAnyOrder) {
  WindowSet set;
  for (const int number : {5, 0, 1, 7, 1, 6, 10}) set.insert(WindowId(number));
  EXPECT_EQ(set.runs(), (Runs{{0, 2}, {5, 8}, {10, 11}}));
  WindowSet bridge;
  for (int number = 1; number < 9; ++number) bridge.insert(WindowId(number));
  set.merge(bridge);
  EXPECT_EQ(set.runs(), (Runs{{0, 9}, {10, 11}}));
}

Source three_steps() {
  Scene s;
  for (int step = 0; step < 3; ++step)
    s.step(step, [&] { s.run("aten::mm", "f16[10,10] f16[10,10]", "nvjet", 1000); });
  return {"test", s.analyse()};
}

TEST(Digest, CountsWindowsAndDevicesOnceOverThePiecesOfATrace) {
  const Source source = three_steps();
  Needs needs = summary_needs();
  needs = with_all_views(needs);
  Digest digest(needs);
  for (int i = 0; i < 2; ++i) {
    Digest piece(needs);
    piece.add(source, {});
    digest.merge(std::move(piece));
  }
  std::vector<Window> windows = source.analysis.windows;
  for (Window& window : windows) window.length = 5000;
  digest.finish({windows, {}, source.analysis.diagnostics});

  const Totals& totals = digest.overview.totals;
  EXPECT_TRUE(totals["launches"] == 6 && totals.steady.count + totals.unsteady.count == 3);
  ASSERT_EQ(digest.files.size(), 1U);
  EXPECT_EQ(digest.files.front().provenance.launches, 6);
  EXPECT_TRUE(digest.overview.devices.by_model.begin()->second == 1);
  const View& view = find_view("step");
  EXPECT_EQ(rows_of(view.table(view.schema.query({"step,wall_ns,launches"}), digest)),
            (Rows{"0|5000|2", "1|5000|2", "2|5000|2"}));
}

}  // namespace

}  // namespace kprof
