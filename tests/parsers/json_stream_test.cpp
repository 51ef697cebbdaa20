#include "parsers/input/json_stream.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "parsers/record_limits.h"
#include "tests/support/text_source.h"

namespace kprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

/// The `n` of each item of the member `events`.
struct Walk {
  std::vector<std::int64_t> numbers;
  Diagnostics diagnostics;

  explicit Walk(const std::string& text) {
    TextSource source(text);
    JsonStream json(source, diagnostics);
    const auto add = [&](JsonValue event) { numbers.push_back(json_integer(event["n"]).value_or(-1)); };
    json.document([&] {
      json.members([&](std::string_view key) {
        if (key == "events") json.values(add);
      });
    });
  }
};

TEST(JsonStream, SkipsWhatIsNotAskedFor) {
  const Walk walk(
      "\xEF\xBB\xBF\r\n"
      R"({ "a" : [{"events": [{"n": 9}]}, "]\"", null, {}, []], "events": 3,
      "events" : [ {"n": 1} , {"n": 2.0}, {"n": "3"}, {"n": 0.5}, 7 ], "z": -1e3 } )");
  EXPECT_THAT(walk.numbers, ElementsAre(1, 2, 3, -1, -1));
  EXPECT_THAT(walk.diagnostics.tallies(), IsEmpty());
}

TEST(JsonStream, ReadsValuesAcrossItsBuffer) {
  std::string text = R"({"events":[{"long":")" + std::string(1 << 20, 'x') + R"(","n":0})";
  for (int n = 1; n < 50'000; ++n) text += fmt::format(R"(,{{"n":{}}})", n);
  const Walk walk(text + "]}");
  ASSERT_EQ(walk.numbers.size(), 50'000);
  for (int n = 0; n < 50'000; ++n) ASSERT_EQ(walk.numbers[n], n);
}

TEST(JsonStream, KeepsTheWholeItemsBeforeAnyCut) {
  const std::string text = R"({"skipped":[1,{"a":"b"}],"events":[{"n":1},{"n":22}]})";
  for (std::size_t size = 0; size < text.size(); ++size) {
    const Walk walk(text.substr(0, size));
    EXPECT_EQ(walk.numbers.size(), int{size > text.find("1}") + 1} + int{size > text.find("2}") + 1}) << size;
    EXPECT_EQ(walk.diagnostics.count(Anomaly::cut_short), 1) << size;
  }
}

TEST(JsonStream, ABadValueCostsItselfAndABadStructureTheRest) {
  const Walk walk("{\"events\":[{\"n\":nan},{\"n\":2,\"s\":\"\xFF\"},{\"n\" 3},{\"n\":4}]}");
  EXPECT_THAT(walk.numbers, ElementsAre(2));
  EXPECT_EQ(walk.diagnostics.count(Anomaly::damaged_text), 2);
  EXPECT_EQ(walk.diagnostics.count(Anomaly::repaired_event), 1);
  EXPECT_EQ(Walk("{} {}").diagnostics.count(Anomaly::trailing_text), 1);
}

TEST(JsonStream, RefusesTextPastItsLimits) {
  EXPECT_THAT([] { Walk(std::string(1001, '[')); }, ThrowsMessage<FileError>(HasSubstr("limit of 1000")));
  EXPECT_THAT([] { Walk("[\"" + std::string(max_record_bytes, 'x')); },
              ThrowsMessage<FileError>(HasSubstr("at byte 1 is longer than the limit of 64 MiB")));
}

}  // namespace
}  // namespace kprof
