#include <gtest/gtest.h>

#include "reports/tables/kept_rows.h"
#include "tests/support/cells.h"

namespace kprof {
namespace {

Scene model() {
  Scene s;
  s.range("ProfilerStep#1", [&] {
    s.op("aten::linear", "", [&] {
      s.op("aten::mm", "f16[10,10] f16[10,10]", [&] {
        s.launch("nvjet_a", 300);
        s.launch("splitKreduce_kernel", 100);
      });
    });
  });
  s.range("ProfilerStep#2", [&] {
    s.range("tail[0]", [&] { s.run("aten::mm", "f16[10,10] f16[10,10]", "nvjet_b", 100); });
    s.run("aten::mm", "", "nvjet_a", 300);
    s.launch("custom", 200).device = 1;
  });
  return s;
}

Rows sorted(std::string_view order, std::size_t top = 0) {
  return with_table({"test", model().analyse()}, "kernel", {"kernel", std::string(order), top}, {},
                    [](const Table& table) { return rows_of(table); });
}

Rows filtered(const Filter& filter) { return rows_of(model().analyse(), "kernel", "launch", filter); }

TEST(Views, OpGroupsByOpParamsAndDirection) {
  EXPECT_EQ(rows_of(model().analyse(), "op,params,calls,launches,duration_ns,share,flops", "op"),
            (Rows{"aten::mm|m=10,n=10,k=10,dtype=f16|2|3|500|0.5|4000", "aten::mm||1|1|300|0.3|",
                  "||1|1|200|0.2|"}));
}

TEST(Views, AGroupsRatesCoverItsModelledWorkOnly) {
  EXPECT_EQ(rows_of(model().analyse(),
                    "family,modelled_share,tflops,gbytes_per_s,tensor_core,tensor_core_share", "family"),
            (Rows{"gemm|0.625|0.008|2.4|yes|0.875", "other|0|||unknown|0"}));
}

TEST(Views, AGroupShowsOnlyWhatAllItsLaunchesShare) {
  EXPECT_EQ(rows_of(model().analyse(), "kernel,op,step,stream", "kernel").at(0), "nvjet_a|aten::mm||7");
}

TEST(Views, AmountsSortFromTheLargestAndUnknownsLast) {
  EXPECT_EQ(sorted("duration_ns,kernel"), (Rows{"nvjet_a", "custom", "nvjet_b", "splitKreduce_kernel"}));
  EXPECT_EQ(sorted("flops:asc,kernel:desc"), (Rows{"splitKreduce_kernel", "nvjet_b", "nvjet_a", "custom"}));
  EXPECT_EQ(sorted("kernel", 1), Rows{"custom"});
}

TEST(Views, SeveralFilesAddUp) {
  const View& view = find_view("family");
  const Query query = view.schema.query({"calls,duration_ns,share,file"});
  Needs needs;
  view.add_needs(query, needs);
  Digest digest(needs, {"a", model().analyse()});
  digest.merge(Digest(needs, {"b", model().analyse()}));
  EXPECT_EQ(rows_of(view.table(query, digest)), (Rows{"6|1600|0.8|", "2|400|0.2|"}));
}

TEST(KeptRows, GiveWhatSortingAllTheRowsWould) {
  const Source source{"test", model().analyse()};
  const std::vector<LaunchRef> launches = Filter().select_in_order(source);
  const Schema& schema = find_view("launch").schema;
  for (const Choice& choice : {Choice{"all", "flops"}, Choice{"kernel,call_id", "duration_ns:asc", 1},
                               Choice{"grid,tflops", "kernel", 4, 2}, Choice{"kernel", "", 0, 1}}) {
    const Query query = schema.query(choice);
    KeptRows kept(schema, query);
    for (const LaunchRef& launch : launches) kept.add(table_of_launches({&launch, 1}));
    const Table expected = select(query, table_of_launches(launches));
    EXPECT_EQ(rows_of(kept.table()), rows_of(expected)) << choice.columns;
    EXPECT_EQ(kept.table().omitted_rows, expected.omitted_rows) << choice.columns;
  }
}

TEST(Filter, OpMatchesTheOpItsClassOrItsCaller) {
  EXPECT_EQ(filtered({.ops = {"LINEAR"}}), (Rows{"nvjet_a", "splitKreduce_kernel"}));
  EXPECT_EQ(filtered({.ops = {"aten::m?"}}).size(), 4U);
  EXPECT_EQ(filtered({.ops = {"m"}}), Rows{});
}

TEST(Filter, ListsAreAlternativesAndFiltersCombine) {
  EXPECT_EQ(filtered({.kernels = {"jet_b", "custom"}}), (Rows{"nvjet_b", "custom"}));
  EXPECT_EQ(filtered({.families = {Family::gemm}, .steps = {parse_number_range("2-", "")}}),
            (Rows{"nvjet_b", "nvjet_a"}));
  EXPECT_EQ(filtered({.ranges = {"tail[0]"}}), Rows{"nvjet_b"});
  EXPECT_EQ(filtered({.devices = {{1, 1}}}), Rows{"custom"});
  EXPECT_EQ(filtered({.ranks = {{0, 9}}}), Rows{});
}

TEST(Filter, LeavesSharesAsPartsOfTheWhole) {
  EXPECT_EQ(rows_of(model().analyse(), "share", "family", {.kernels = {"custom"}}), Rows{"0.2"});
}

}  // namespace
}  // namespace kprof
