#include "record/common/settings.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/error.h"
#include "record/common/file_names.h"

namespace kprof::record {
namespace {

Settings with(std::string_view flag, std::string_view value) {
  Settings settings;
  std::ranges::find(options(), flag, &Option::flag)->apply(settings, value);
  return settings;
}

TEST(Settings, ReadsTimesAndSizesWithTheirUnits) {
  EXPECT_EQ(with("--delay", "30").delay, 30'000'000'000);
  EXPECT_EQ(with("--delay", "500ms").delay, 500'000'000);
  EXPECT_EQ(with("--delay", "2.5s").delay, 2'500'000'000);
  EXPECT_EQ(with("--duration", "10m").duration, 600'000'000'000);
  EXPECT_EQ(with("--max-size", "1.5K").max_bytes, 1536);
  EXPECT_EQ(with("--max-size", "0").max_bytes, 0);
}

TEST(Settings, ReadsOneStepARangeOrAnOpenRange) {
  const auto steps = [](std::string_view text) {
    const StepRange range = *with("--steps", text).steps;
    return std::pair(range.first, range.last);
  };
  EXPECT_EQ(steps("5"), std::pair(5L, 5L));
  EXPECT_EQ(steps("10-19"), std::pair(10L, 19L));
  EXPECT_EQ(steps("100-"), std::pair(100L, INT64_MAX));
}

TEST(Settings, RefusesWhatMakesNoSense) {
  for (const char* steps : {"", "-", "-3", "9-3", "1:2", "1-2-3"})
    EXPECT_THROW(with("--steps", steps), UsageError);
  for (const char* time : {"", "s", "-1", "nan", "inf", "1e30", "5 s"})
    EXPECT_THROW(with("--delay", time), UsageError);
  EXPECT_THROW(with("--signal", "KILL"), UsageError);
  EXPECT_THROW(with("--force", "yes"), UsageError);
}

TEST(FileNames, PutsTheTagBeforeTheExtension) {
  EXPECT_EQ(tagged("a.b/run.v2.sqlite", "rank3"), "a.b/run.v2.rank3.sqlite");
  EXPECT_EQ(tagged("a.b/run", "rank3"), "a.b/run.rank3");
}

}  // namespace
}  // namespace kprof::record
