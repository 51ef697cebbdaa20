#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "parsers/markers/marker.h"
#include "tests/support/arguments.h"

namespace kprof {
namespace {

std::optional<Arguments> arguments_in(const std::string& list) {
  return decode_arguments(parse_marker(R"({"kprof":1,"op":"f","args":)" + list + "}"));
}

TEST(KprofMarker, TakesItsFieldsInAnyOrderAndIgnoresOthers) {
  const Marker marker = parse_marker(
      R"({"kprof": 1, "args": [ 7 ] , "new": {"op": "no"}, "source": "a.py:3", "forward_thread": 2,)"
      R"( "sequence": 8, "op": "my::\"\u00e9"})");
  EXPECT_EQ(marker.form, Marker::Form::kprof);
  EXPECT_EQ(marker.name, "my::\"é");
  EXPECT_EQ(marker.sequence, 8);
  EXPECT_EQ(marker.forward_thread, 2);
  EXPECT_EQ(marker.source, "a.py:3");
  EXPECT_EQ(decode_arguments(marker), arguments_from("7"));
}

TEST(KprofMarker, ReadsEachKindOfArgument) {
  EXPECT_EQ(arguments_in(R"([{"dtype":"f16","shape":[2,3],"strides":[0,1]}, {"shape":[]}, 7, true, 0.5,)"
                         R"( [1,false], "same", null, {}, [{"shape":[2]},{"dtype":"Long","shape":[3]}]])"),
            arguments_from("f16[2,3]/[0,1] ?[] 7 1 0.5 [1,0] 'same' None ? {?[2];i64[3]}"));
  EXPECT_EQ(std::get<double>(arguments_in(R"([{"float":"-inf"}])")->items[0].value), -INFINITY);
}

TEST(KprofMarker, AnArgumentThatMakesNoSenseKeepsItsPlace) {
  EXPECT_EQ(arguments_in(R"([{"shape":[1.5]}, 18446744073709551615, [0.5], [[1]], 7])"),
            arguments_from("? ? ? ? 7"));
}

TEST(KprofMarker, DeepNestingOverflowsNoStack) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(arguments_in(nested(1000)), arguments_from("?"));
  EXPECT_EQ(arguments_in(nested(200'000)), std::nullopt);
}

RC_GTEST_PROP(KprofMarker, OneThatIsCutShortIsAPlainRange, ()) {
  const std::string whole =
      R"({"kprof":1,"op":"aten::mm","sequence":8,"args":[{"shape":[2,3]},"a, seq = 1"]})";
  const std::string part = whole.substr(0, *rc::gen::inRange<std::size_t>(9, whole.size()));
  const Marker marker = parse_marker(part);
  RC_ASSERT(marker.form == Marker::Form::plain && marker.name == part);
}

}  // namespace
}  // namespace kprof
