#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "core/error.h"
#include "parsers/kineto/event.h"
#include "parsers/kineto/reader.h"
#include "tests/support/arguments.h"
#include "tests/support/text_source.h"

namespace kprof {
namespace {

Trace read(std::string_view text, const KinetoReadOptions& options = {.chunk_size = 4096, .threads = 1}) {
  TextSource source(text);
  return std::move(read_kineto(source, options).at(0));
}

std::string file_of(std::string_view events) { return fmt::format(R"({{"traceEvents": [{}]}})", events); }

std::string kernel(std::string_view name, int number) {
  return fmt::format(
      R"({{"ph": "X", "cat": "kernel", "name": "{}", "pid": 0, "tid": 7, "ts": {}, "dur": {}, "args": {{"correlation": {}, "grid": [2, 1, 1]}}}})",
      name, 100 * number, number, number);
}

std::string file_of_kernels(int count) {
  std::vector<std::string> events;
  for (int i = 1; i <= count; ++i) events.push_back(kernel(fmt::format("k{}", i), i));
  return file_of(fmt::format("{}", fmt::join(events, ",\n")));
}

using Names = std::vector<std::string>;

Names kernels_of(const Trace& trace) {
  Names names;
  for (const Activity& activity : trace.activities) names.emplace_back(trace.strings[activity.name]);
  return names;
}

Names counters_of(const Trace& trace) {
  Names counters;
  for (const Warning& warning : trace.diagnostics.warnings("")) counters.emplace_back(warning.counter);
  return counters;
}

std::string refusal_of(std::string_view text) try {
  read(text, {});
  return "accepted";
} catch (const FileError& error) {
  return error.what();
}

TEST(Kineto, TimesKeepEveryNanosecond) {
  EXPECT_EQ(parse_microseconds("1712195495505582.988"), 1712195495505582988);
  EXPECT_EQ(parse_microseconds("1695835573023613"), 1695835573023613000);
  EXPECT_EQ(parse_microseconds("10.0"), 10000);
  EXPECT_EQ(parse_microseconds("0.30000000000000004"), 300);
  EXPECT_EQ(parse_microseconds("1.9995"), 2000);
  EXPECT_EQ(parse_microseconds("1.5e3"), 1500000);
  EXPECT_EQ(parse_microseconds("-2"), -2000);
  for (const char* bad : {"", "x", "1x", "1e99", "99999999999999999999"})
    EXPECT_EQ(parse_microseconds(bad), std::nullopt) << bad;
}

TEST(Kineto, AShortDurationIsNotRoundedWithItsStart) {
  const Trace trace = read(file_of(R"({"ph": "X", "cat": "kernel", "name": "k", "ts": 100.7, "dur": 0.2})"));
  EXPECT_EQ(trace.activities.at(0).start, 100700);
  EXPECT_EQ(trace.activities.at(0).duration, 200);
}

TEST(Kineto, ReadsTheOldestSpellings) {
  const Trace trace = read(file_of(R"(
    {"ph": "X", "cat": "Operator", "name": "aten::mm", "pid": 5, "tid": "5", "ts": 10, "dur": 9,
     "args": {"Input dims": [[2, 3], [3, 4]], "Input type": [], "External id": 3}},
    {"ph": "X", "cat": "Operator", "name": "ProfilerStep#1", "pid": 5, "tid": "5", "ts": 9, "dur": 20},
    {"ph": "X", "cat": "Runtime", "name": "cudaLaunchKernel", "pid": 5, "tid": "5", "ts": 12, "dur": 1,
     "args": {"correlation": 8, "external id": 3}},
    {"ph": "X", "cat": "Kernel", "name": "k", "pid": 1, "tid": "stream 7", "ts": 20, "dur": 4, "args": {"correlation": 8}})"));
  EXPECT_EQ(notation_of(trace.arguments.at(0)), "?[2,3] ?[3,4]");
  EXPECT_EQ(trace.spans.at(1).kind, Span::Kind::range);
  EXPECT_EQ(trace.api_calls.at(0).external_id, 3);
  EXPECT_EQ(trace.activities.at(0).device, 1);
  EXPECT_EQ(trace.activities.at(0).stream, 7);
}

TEST(Kineto, AKernelWithoutTimesIsKeptButDoesNotStartTheTrace) {
  const Trace trace =
      read(file_of(R"({"ph": "X", "cat": "Kernel", "name": "lost", "ts": 0, "dur": 0},)" + kernel("k", 5)));
  EXPECT_EQ(kernels_of(trace), (Names{"lost", "k"}));
  EXPECT_EQ(trace.origin, 500000);
  EXPECT_EQ(counters_of(trace), Names{"missing_time"});
}

TEST(Kineto, DecodesEveryKindOfArgument) {
  const Trace trace = read(file_of(R"({"ph": "X", "cat": "cpu_op", "name": "op", "ts": 1, "dur": 1, "args": {
    "Input Dims": [[2, 3], [], [], [], [], [[4], [5]], [], []],
    "Input Strides": [[1, 2], [], [], [], [], [[1], [1]], [], []],
    "Input type": ["c10::Half", "long int", "Scalar", "ScalarList", "", "TensorList", "TensorList", "Scalar"],
    "Concrete Inputs": ["", "", "0.5", "[True, False]", "", "", "", ""]}})"));
  EXPECT_EQ(notation_of(trace.arguments.at(0)),
            "f16[2,3]/[1,2] i64[] 0.5 [1,0] None {?[4]/[1];?[5]/[1]} ? ?");
}

TEST(Kineto, ATensorWithoutStridesIsMarkedWhereStridesAreRecorded) {
  const Trace trace = read(file_of(R"({"ph": "X", "cat": "cpu_op", "name": "op", "ts": 1, "dur": 1,
    "args": {"Input Dims": [[2, 3]], "Input Strides": [[]], "Input type": ["float"]}})"));
  EXPECT_EQ(notation_of(trace.arguments.at(0)), "f32[2,3] strided=0");
}

TEST(Kineto, SizesThatAnotherToolRewroteAreStillSizes) {
  const Trace trace = read(file_of(R"({"ph": "X", "cat": "cpu_op", "name": "op", "ts": 1, "dur": 1,
    "args": {"Input Dims": [[2.0, "3"], [2.5]]}})"));
  EXPECT_EQ(notation_of(trace.arguments.at(0)), "?[2,3] ?");
}

TEST(Kineto, AnnotationsOnTheGpuAreNoKernels) {
  const Trace trace =
      read(file_of(R"({"ph": "X", "cat": "gpu_user_annotation", "name": "a", "ts": 1, "dur": 9},
    {"ph": "X", "cat": "cuda_sync", "name": "b", "ts": 1, "dur": 9}, {"ph": "f", "cat": "ac2g", "ts": 1},)" +
                   kernel("k", 1)));
  EXPECT_EQ(kernels_of(trace), Names{"k"});
}

TEST(Kineto, AmdIsNotMistakenForHopper) {
  const Trace trace = read(
      R"({"traceEvents": [{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "ts": 1, "dur": 1}],
    "deviceProperties": [{"id": 0, "name": "", "computeMajor": 9, "computeMinor": 0}], "distributedInfo": {"rank": 3}})");
  EXPECT_EQ(trace.devices.at(0).architecture, (Architecture{Vendor::amd, 9, 0}));
  EXPECT_EQ(trace.rank, 3);
}

TEST(Kineto, ANonFiniteNumberCostsOnlyItsOwnMemberOfTheMetadata) {
  const Trace trace = read(R"({"traceEvents": [],
    "deviceProperties": [{"name": "NaN Infinity", "totalGlobalMem": NaN, "clock": -Infinity, "numSms": 108}],
    "distributedInfo": {"timeout": Infinity, "rank": 3, "world_size": 8}})");
  EXPECT_EQ(trace.devices.at(0).name, "NaN Infinity");
  EXPECT_EQ(trace.devices.at(0).resources.memory_bytes, 0);
  EXPECT_EQ(trace.devices.at(0).resources.multiprocessors, 108);
  EXPECT_EQ(trace.rank, 3);
  EXPECT_EQ(trace.world_size, 8);
  EXPECT_EQ(counters_of(trace), Names{});
}

TEST(Kineto, KeepsModulesByPathAndOnlyTheUsersFrames) {
  const auto call = [](std::string_view name, int thread, int start, int duration) {
    return fmt::format(
        R"({{"ph": "X", "name": "{}", "cat": "python_function", "tid": {}, "ts": {}, "dur": {}}})", name,
        thread, start, duration);
  };
  const Trace trace = read(file_of(fmt::format(
      "{},{},{},{},{},{}", call("nn.Module: Net_0", 1, 1, 9), call("nn.Module: Linear_0", 1, 2, 5),
      call("model.py(7): forward", 1, 3, 1), call("torch/nn/functional.py(9): linear", 1, 3, 1),
      call("<built-in function len>", 1, 3, 1), call("nn.Module: Linear_0", 2, 20, 5))));
  Names names;
  for (const Span& span : trace.spans) names.emplace_back(trace.strings[span.name]);
  EXPECT_EQ(names, (Names{"Net_0", "Net_0.Linear_0", "model.py:7", "Net_0.Linear_0"}));
}

TEST(Kineto, AModuleKeepsOnePathWhoeverCallsIt) {
  std::string events;
  int start = 0;
  const auto add = [&](std::initializer_list<const char*> modules) {
    int duration = 90;
    start += 100;
    for (const char* module : modules) {
      events += fmt::format(
          R"({}{{"ph":"X","cat":"python_function","name":"nn.Module: {}","tid":1,"ts":{},"dur":{}}})",
          events.empty() ? "" : ",", module, start + (90 - duration) / 2, duration);
      duration -= 10;
    }
  };
  add({"Linear_0"});
  add({"Net_0", "Sequential_0", "Linear_0"});
  add({"Net_0", "Sequential_1", "Linear_0"});
  add({"Net_0", "Softmax_0"});
  add({"Net_1", "Softmax_0"});
  const Trace trace = read(file_of(events));
  Names innermost;
  for (const std::size_t i : {0, 3, 6, 8, 10}) innermost.emplace_back(trace.strings[trace.spans.at(i).name]);
  const char* linear = "Net_0.Sequential_0.Linear_0";
  EXPECT_EQ(innermost, (Names{linear, linear, linear, "Net_0.Softmax_0", "Net_1.Softmax_0"}));
}

TEST(Kineto, AnArrowToANodeGivesItsForwardThreadTheNodesNumber) {
  const Trace trace = read(file_of(R"(
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 8, "ts": 1, "dur": 1, "args": {"Sequence number": 0, "Fwd thread id": 0}},
    {"ph": "X", "cat": "cpu_op", "name": "MmBackward0", "tid": 9, "ts": 5, "dur": 1, "args": {"Sequence number": 0, "Fwd thread id": 3}},
    {"ph": "s", "id": 1, "tid": 8, "ts": 1, "cat": "fwdbwd"}, {"ph": "f", "id": 1, "tid": 9, "ts": 5, "cat": "fwdbwd"})"));
  EXPECT_EQ(trace.spans.at(0).forward_thread, 3);
}

TEST(Kineto, KeepsAGraphsNodesAndACollectivesFields) {
  const Trace trace = read(file_of(R"(
    {"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 1, "args": {"graph id": 2, "graph node id": 8589934597}},
    {"ph": "X", "cat": "cpu_op", "name": "record_param_comms", "ts": 1, "dur": 1,
     "args": {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": 5, "Group size": 2}})"));
  EXPECT_EQ(trace.activities.at(0).graph_node, 8589934597);
  EXPECT_EQ(notation_of(trace.arguments.at(0)),
            "collective='allreduce' element_type='Float' in_elements=5 group_size=2");
}

TEST(Kineto, AnIntegerBeyond64BitsIsNoFault) {
  const Trace trace = read(file_of(R"({"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 2,
    "args": {"Comms Id": 18446744073709551999, "correlation": 4}})"));
  EXPECT_EQ(trace.activities.at(0).correlation, 4);
  EXPECT_EQ(counters_of(trace), Names{});
}

TEST(Kineto, RepairsWhatKinetoFailsToEscape) {
  for (const auto& [written, meant] :
       {std::pair<std::string, std::string>{R"({"device": "cpu"}.f)", R"({"device": "cpu"}.f)"},
        {"a\xF0z", "a\uFFFDz"},
        {"a\x01z", "a\x01z"},
        {R"(C:\path)", R"(C:\path)"}}) {
    const Trace trace = read(file_of(kernel("a", 1) + "," + kernel(written, 2) + "," + kernel("c", 3)));
    EXPECT_EQ(kernels_of(trace), (Names{"a", meant, "c"}));
    EXPECT_EQ(trace.diagnostics.count(Anomaly::repaired_event), 1);
  }
}

TEST(Kineto, AHoleCostsOnlyTheEventsInIt) {
  std::string text = file_of_kernels(5);
  std::fill_n(text.begin() + static_cast<std::ptrdiff_t>(text.find("k3")), 30, '\0');
  const Trace trace = read(text);
  EXPECT_EQ(kernels_of(trace), (Names{"k1", "k2", "k4", "k5"}));
  EXPECT_EQ(counters_of(trace), Names{"damaged_text"});
}

TEST(Kineto, RefusesWhatIsPastItsLimits) {
  EXPECT_EQ(refusal_of(std::string(5000, '[')), "its JSON nests deeper than the limit of 1000");
  EXPECT_EQ(refusal_of(file_of(kernel(std::string(65 << 20, 'x'), 1))),
            "the string or record at byte 17 is longer than the limit of 64 MiB");
  EXPECT_EQ(refusal_of(R"({"lr": 0.1})"),
            R"(it is JSON, but no PyTorch profiler trace: it has no "traceEvents" list)");
}

RC_GTEST_PROP(Kineto, AnyTimeSurvivesBeingWrittenInMicroseconds, ()) {
  const auto ns = *rc::gen::resize(100, rc::gen::inRange<Nanoseconds>(0, max_time));
  RC_ASSERT(parse_microseconds(fmt::format("{}.{:03}", ns / 1000, ns % 1000)).value_or(-1) == ns);
}

RC_GTEST_PROP(Kineto, ACutFileGivesEveryWholeEventAndOneWarning, ()) {
  const std::string whole = file_of_kernels(12);
  const std::string text =
      whole.substr(0, *rc::gen::resize(100, rc::gen::inRange(whole.find("k2"), whole.size())));
  const Trace trace = read(text);
  std::size_t complete = 0;
  for (std::size_t end = text.find("]}}"); end != std::string::npos; end = text.find("]}}", end + 1))
    ++complete;
  RC_ASSERT(trace.activities.size() >= complete);
  for (std::size_t i = 0; i < trace.activities.size(); ++i)
    RC_ASSERT(trace.activities.at(i).duration == 1000 * static_cast<Nanoseconds>(i + 1));
  RC_ASSERT(counters_of(trace) == Names{"cut_short"});
}

RC_GTEST_PROP(Kineto, DamageCostsNoMoreThanItsEventAndANeighbour, ()) {
  std::string text = file_of_kernels(20);
  const std::size_t place = *rc::gen::resize(100, rc::gen::inRange(text.find("k2"), text.find("k19")));
  const auto damaged = std::count(text.begin(), text.begin() + static_cast<std::ptrdiff_t>(place), '\n');
  text[place] = *rc::gen::elementOf(std::string("\"{}[],:\\ x\xF0\n") + '\0');
  const auto far_from_damage = [&](Names names) {
    const Names all = kernels_of(read(file_of_kernels(20)));
    std::erase_if(names, [&](const std::string& name) {
      const auto position = std::ranges::find(all, name) - all.begin();
      return position == std::ssize(all) || std::abs(position - damaged) <= 1;
    });
    return names;
  };
  const KinetoReadOptions options{*rc::gen::inRange<std::size_t>(1, 4000), *rc::gen::inRange(1U, 4U)};
  RC_ASSERT(far_from_damage(kernels_of(read(text, options))) ==
            far_from_damage(kernels_of(read(file_of_kernels(20)))));
}

TEST(Kineto, DamageThatSimdjsonWouldSkipIsNoticed) {
  for (const auto& [clean, damaged] :
       {std::pair{R"("cat": ")", R"("cat":x")"}, {R"("args": {)", R"("args": [)"}}) {
    std::string text = file_of_kernels(20);
    text.replace(text.find(clean, text.find("k9")), std::string_view(clean).size(), damaged);
    EXPECT_EQ(counters_of(read(text, {.chunk_size = 500, .threads = 1})), Names{"damaged_text"}) << damaged;
  }
}

RC_GTEST_PROP(Kineto, AWholeFileReadsTheSameInAnyChunks, ()) {
  const std::string text =
      file_of(kernel(R"(a, {\"ph\": 1})", 1) + "," + kernel("}]}", 2) + ",\n" + kernel("c", 3));
  const Trace trace = read(text, {*rc::gen::inRange<std::size_t>(1, 500), *rc::gen::inRange(1U, 4U)});
  RC_ASSERT(kernels_of(trace) == (Names{R"(a, {"ph": 1})", "}]}", "c"}));
  RC_ASSERT(counters_of(trace).empty());
}

}  // namespace
}  // namespace kprof
