#include "core/json.h"

#include <gtest/gtest.h>

namespace kprof {
namespace {

using Json = nlohmann::json;

TEST(Json, ReadsIntegersToTheEndsOfTheirRange) {
  EXPECT_EQ(Json::parse("-2147483648").get<int>(), INT32_MIN);
  EXPECT_EQ(Json::parse("9223372036854775807").get<std::int64_t>(), INT64_MAX);
  EXPECT_EQ(Json::parse("18446744073709551615").get<std::uint64_t>(), UINT64_MAX);
}

TEST(Json, RefusesOtherValuesAsIntegers) {
  for (const char* text : {"2147483648", "18446744073709551615", "1e136", "1.5", "true", "\"1\""})
    EXPECT_THROW(Json::parse(text).get<int>(), Json::exception) << text;
  EXPECT_THROW(Json::parse("-1").get<std::uint64_t>(), Json::exception);
}

}  // namespace
}  // namespace kprof
