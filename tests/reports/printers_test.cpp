#include "reports/printers/printers.h"

#include <gtest/gtest.h>

#include <sstream>

#include "reports/printers/human.h"

namespace kprof {
namespace {

constexpr Heading name{"name", "Name", Unit::text};
constexpr Heading time{"duration_ns", "Time", Unit::duration};

std::string printed(std::string_view format, const std::vector<std::array<Cell, 2>>& rows,
                    const Screen& screen = {}) {
  std::ostringstream out;
  const auto cell = [&](std::size_t row, std::size_t column) { return rows[row][column]; };
  find_format(format).print({"op", {&name, &time}, rows.size(), cell}, screen, out);
  return out.str();
}

TEST(Printers, UnknownIsNeverZero) {
  const std::vector<std::array<Cell, 2>> rows{{"a", Cell()}};
  EXPECT_EQ(printed("csv", rows), "name,duration_ns\r\na,\r\n");
  EXPECT_EQ(printed("table", rows), "Name  Time\na        -\n");
  EXPECT_EQ(printed("markdown", rows), "| Name | Time |\n| --- | --: |\n| a | - |\n");
  EXPECT_EQ(printed("json", rows),
            "{\"schema\":1,\"view\":\"op\",\"rows\":[\n{\"name\":\"a\",\"duration_ns\":null}\n],\"warnings\":"
            "[]}\n");
}

TEST(Printers, NamesStayText) {
  const std::vector<std::array<Cell, 2>> rows{{"=f(\"a\",<b>|\x1b[2J\n", Total{1}}};
  EXPECT_EQ(printed("csv", rows),
            "name,duration_ns\r\n"
            R"("'=f(""a"",<b>|\x1b[2J\x0a",1)"
            "\r\n");
  EXPECT_TRUE(printed("table", rows)
                  .ends_with(R"(=f("a",<b>|\x1b[2J\x0a  1 ns)"
                             "\n"));
  EXPECT_TRUE(printed("markdown", rows)
                  .ends_with(R"(| =f("a",\<b\>\|\\x1b\[2J\\x0a | 1 ns |)"
                             "\n"));
  EXPECT_NE(printed("json", rows).find(R"("=f(\"a\",<b>|\u001b[2J\n")"), std::string::npos);
}

TEST(Printers, SumsBeyond64BitsStayExact) {
  EXPECT_EQ(printed("csv", {{"a", Total{INT64_MAX} * 10}}), "name,duration_ns\r\na,92233720368547758070\r\n");
}

TEST(Printers, ATableCutsTextToFitButNeverFigures) {
  EXPECT_EQ(printed("table", {{"行列の積を計算するカーネル", Total{1234567}}}, {.width = 20}),
            "Name            Time\n行列の積を…  1.23 ms\n");
}

TEST(HumanUnits, HaveThreeDigits) {
  EXPECT_EQ(human_duration(999), "999 ns");
  EXPECT_EQ(human_duration(999'600), "1.00 ms");
  EXPECT_EQ(human_duration(12'340'000'000), "12.3 s");
  EXPECT_EQ(human_bytes(456'000'000), "456 MB");
  EXPECT_EQ(human_count(1'002'003), "1,002,003");
  EXPECT_EQ(human_share(0.00001), "<0.1%");
  EXPECT_EQ(human_share(0.99999), ">99.9%");
}

}  // namespace
}  // namespace kprof
