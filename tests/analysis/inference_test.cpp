#include <gtest/gtest.h>

#include "tests/support/cells.h"

namespace kprof {
namespace {

/// Launches the kernels a, b, c and c_reduce, the last two for one op.
void layer(Scene& s, std::string_view module, std::string_view product = "f32[2,2] f32[2,2]") {
  s.span(Span::Kind::module, module, [&] {
    s.run("aten::relu", "f32[4]", "a");
    s.run("aten::neg", "f32[4]", "b");
    s.op("aten::mm", product, [&] {
      s.launch("c");
      s.launch("splitKreduce_kernel");
    });
  });
}

void orphans(Scene& s,
             std::initializer_list<std::string_view> kernels = {"a", "b", "c", "splitKreduce_kernel"}) {
  for (const std::string_view kernel : kernels) s.orphan_kernel(kernel);
}

Rows first_rows(Scene& s, std::string_view columns, std::size_t count = 4) {
  Rows rows = rows_of(s, columns);
  rows.resize(count);
  return rows;
}

TEST(Inference, CarriesOpsAcrossFromTheSameRunOfKernels) {
  Scene s;
  orphans(s);
  layer(s, "block");
  EXPECT_EQ(first_rows(s, "op,attribution,call_id,flops,module"),
            (Rows{"aten::relu|inferred|0|4|block", "aten::neg|inferred|1|4|block",
                  "aten::mm|inferred|2|16|block", "aten::mm|inferred|2|0|block"}));
}

TEST(Inference, KeepsOnlyWhatEveryMatchAgreesOn) {
  Scene s;
  orphans(s);
  layer(s, "first");
  layer(s, "second", "f32[3,3] f32[3,3]");
  s.run("aten::abs", "", "z");
  EXPECT_EQ(first_rows(s, "op,status,module"),
            (Rows{"aten::relu|modelled|", "aten::neg|modelled|", "|unattributed|", "|unattributed|"}));
}

TEST(Inference, EqualKernelsOfDifferentSizesCannotBeAligned) {
  Scene s;
  orphans(s, {"k", "k", "k", "k"});
  for (const char* tensor : {"f32[1]", "f32[2]", "f32[3]", "f32[4]"}) s.run("aten::relu", tensor, "k");
  EXPECT_EQ(first_rows(s, "attribution"), (Rows{"none", "none", "none", "none"}));
}

TEST(Inference, AStreamOfEqualKernelsKeepsTimeWithTheOneBesideIt) {
  Scene s;
  s.orphan_kernel("k").stream = 9;
  orphans(s);
  s.orphan_kernel("k", 9000).stream = 9;
  for (int step = 0; step < 2; ++step) {
    s.op("aten::abs", "f32[1]", [&] { s.launch("k").stream = 9; });
    layer(s, "block");
    s.op("aten::abs", "f32[2]", [&] { s.launch("k", 9000).stream = 9; });
  }
  EXPECT_EQ(rows_of(s, "flops", "launch", {.ops = {"abs"}}), (Rows{"1", "2", "1", "2", "1", "2"}));
}

TEST(Inference, IsAssumedAndNeedsALikeDuration) {
  Scene s;
  s.orphan_kernel("a");
  s.orphan_kernel("b", 900'000);
  orphans(s, {"c", "splitKreduce_kernel"});
  layer(s, "block");
  EXPECT_EQ(first_rows(s, "attribution,accuracy", 2), (Rows{"inferred|assumed", "none|"}));
}

TEST(Inference, NeedsTheSameOrder) {
  Scene s;
  orphans(s, {"c", "b", "a"});
  layer(s, "block");
  EXPECT_EQ(first_rows(s, "attribution", 3), (Rows{"none", "none", "none"}));
}

TEST(Inference, TheGridTellsEqualNamesApartWhereEveryLaunchHasOne) {
  Scene s;
  s.orphan_kernel("k").geometry.grid = {2, 1, 1};
  s.op("aten::relu", "f32[4]", [&] { s.launch("k").geometry.grid = {1, 1, 1}; });
  s.op("aten::relu", "f32[8]", [&] { s.launch("k").geometry.grid = {2, 1, 1}; });
  EXPECT_EQ(first_rows(s, "flops", 1), Rows{"8"});
}

TEST(Inference, LeavesOutACallThatTheTraceCutsInTwo) {
  Scene s;
  orphans(s, {"splitKreduce_kernel", "a", "b", "c", "splitKreduce_kernel"});
  layer(s, "first");
  layer(s, "second");
  EXPECT_EQ(first_rows(s, "attribution", 2), (Rows{"none", "inferred"}));
}

TEST(Inference, GivesEachReplayOfAGraphTheOpsOfItsWarmUp) {
  Scene s;
  layer(s, "block");
  for (int replay = 0; replay < 40; ++replay) {
    s.record().kind = ApiCall::Kind::graph_launch;
    for (const char* kernel : {"a", "b", "c", "splitKreduce_kernel"}) s.recorded_kernel(kernel).stream = 13;
  }
  EXPECT_EQ(rows_of(s, "op,calls,flops", "op"),
            (Rows{"aten::mm|41|656", "aten::relu|41|164", "aten::neg|41|164"}));
}

TEST(Inference, FollowsAGraphsNodeIntoAReplayThatIsTooShortToMatch) {
  Scene s;
  const auto replay = [&](std::initializer_list<std::pair<const char*, int>> nodes) {
    s.record().kind = ApiCall::Kind::graph_launch;
    for (const auto& [kernel, id] : nodes) {
      Activity& activity = s.recorded_kernel(kernel);
      activity.graph = 1;
      activity.graph_node = id;
    }
  };
  replay({{"b", 2}});
  replay({{"a", 1}, {"b", 2}, {"c", 3}, {"splitKreduce_kernel", 4}});
  layer(s, "block");
  s.run("aten::abs", "f32[9]", "b");
  EXPECT_EQ(first_rows(s, "graph_node,op,attribution", 1), Rows{"2|aten::neg|inferred"});
}

}  // namespace
}  // namespace kprof
