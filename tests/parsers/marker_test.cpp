#include "parsers/markers/marker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "parsers/markers/python_literal.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

std::string described(std::string_view text) {
  const Marker marker = parse_marker(text);
  const std::string arguments =
      marker.argument_text.empty() ? "" : notation_of(decode_arguments(marker).value());
  return fmt::format("{}|{}|{}", marker.name, marker.sequence, arguments);
}

TEST(Marker, ReadsEveryFormOfEmitNvtx) {
  EXPECT_EQ(described("aten::resize_"), "aten::resize_|-1|");
  EXPECT_EQ(described("mm, seq = 72"), "mm|72|");
  EXPECT_EQ(described("MmBackward, stashed seq = 5"), "MmBackward|5|");
  EXPECT_EQ(described("aten::mm, op_id = 31"), "aten::mm|-1|");
  EXPECT_EQ(described("aten::addmm, seq = 4, op_id = 9"), "aten::addmm|4|");
  EXPECT_EQ(
      described(
          "aten::add, seq = 1, op_id = 2, sizes = [[4, 2], [2], []], input_op_ids = [(7,0), (8,0), (0,-1)]"),
      "aten::add|1|?[4,2] ?[2] ?");
  EXPECT_EQ(described("FSDP::post_forward (a, b), op_id = 3"), "FSDP::post_forward (a, b)|-1|");
  EXPECT_EQ(described(R"({"config": {"emit_nvtx": true}})"), R"({"config": {"emit_nvtx": true}}|-1|)");
}

TEST(Marker, ReadsPyProfsLiterals) {
  EXPECT_EQ(described("{'mod': 'torch', 'op': 'conv2d', 'args': ["
                      "{'name': '', 'type': 'tensor', 'shape': (6,), 'dtype': 'float16'}, "
                      "{'name': '', 'type': 'NoneType', 'value': None}, "
                      "{'name': 'stride', 'type': 'tuple', 'value': (2, 1)}, "
                      "{'name': 'flag', 'type': 'bool', 'value': True}, "
                      "{'name': 'fill', 'type': 'float', 'value': '-inf'}]}"),
            "conv2d|-1|py f16[6] None stride=[2,1] flag=1 fill=-inf");
}

TEST(Marker, CodeIsNeverALiteral) {
  const Marker marker = parse_marker("{'mod': 'torch', 'op': 'mm', 'args': [__import__('os').getpid()]}");
  EXPECT_EQ(marker.name, "mm");
  EXPECT_FALSE(decode_arguments(marker));
  EXPECT_FALSE(parse_python_literal("1 + 1"));
  EXPECT_FALSE(parse_python_literal(std::string(100000, '[')));
}

TEST(Marker, TellsOpsFromLabels) {
  for (const char* op : {"aten::mm", "AddmmBackward0", "triton_poi_fused_add_0"})
    EXPECT_EQ(guess_span_kind(op, false), Span::Kind::op) << op;
  for (const char* label : {"ProfilerStep#3", "Optimizer.step#SGD.step", "forward", "FSDP::pre (x)"}) {
    EXPECT_EQ(guess_span_kind(label, false), Span::Kind::range) << label;
  }
}

RC_GTEST_PROP(Marker, AnyNameAndSizesComeBack, (std::uint32_t sequence)) {
  const auto name = "op" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab:, []=(")));
  const auto shape = *rc::gen::nonEmpty(rc::gen::container<Shape>(rc::gen::nonNegative<std::int64_t>()));
  const std::string text =
      fmt::format("{}, seq = {}, op_id = 1, sizes = [[{}]]", name, sequence, fmt::join(shape, ", "));
  RC_ASSERT(described(text) == fmt::format("{}|{}|?[{}]", name, sequence, fmt::join(shape, ",")));
}

RC_GTEST_PROP(PythonLiteral, AnyTextComesBackFromItsRepr, ()) {
  const auto text = *rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
  std::string repr;
  for (const char c : text) {
    repr +=
        c < ' ' ? fmt::format("\\x{:02x}", c) : fmt::format("{}{}", c == '\'' || c == '\\' ? "\\" : "", c);
  }
  RC_ASSERT(std::string(parse_python_literal("{'k': ('" + repr + "',)}").value()["k"].items().at(0).text()) ==
            text);
}

RC_GTEST_PROP(PythonLiteral, NoPartOfALiteralIsOne, ()) {
  const std::string whole = R"({'a': [1, -2.5e3, None, ('x\'', True)], 'b': {"c": []}})";
  RC_ASSERT(parse_python_literal(whole).has_value());
  RC_ASSERT(!parse_python_literal(whole.substr(0, *rc::gen::inRange<std::size_t>(0, whole.size()))));
}

}  // namespace
}  // namespace kprof
