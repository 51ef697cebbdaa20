#include "parsers/input/csv_table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.h"
#include "tests/support/text_source.h"

namespace kprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array<std::string_view, 2> keys{"Name", "Value"};

/// Each row as "name=value", and then "cut" if the file was.
std::vector<std::string> rows_of(std::string_view text) {
  TextSource source(text);
  Diagnostics diagnostics;
  CsvTable table(source, keys, diagnostics);
  const CsvTable::Column name = table.column("Name");
  const CsvTable::Column value = table.column("Value");
  std::vector<std::string> rows;
  while (table.next_row()) rows.push_back(fmt::format("{}={}", table.text(name), table.text(value)));
  if (diagnostics.count(Anomaly::cut_short) > 0) rows.emplace_back("cut");
  return rows;
}

TEST(CsvTable, ReadsTheSameRowsHoweverTheyWereSaved) {
  for (const std::string_view text : {
           "\"Name\",\"Value\"\n\"a,b\",\"1\"\n\"c\",\"2\"\n",
           "\xEF\xBB\xBFName,Value\r\n\"a,b\",1\r\nc,2",
           "sep=;\rNAME ;value;\ra,b;1;\r;;\rc; 2;\r;;\r",
           "Value\tOther\tName\n1\t\ta,b\n  \n2\t\tc\n",
           "==PROF== Connected\nit said \"Name, Value\n\"\nName,Value,Rule\n\"a,b\",1\n==PROF== \"\nc,2,x\n",
           "Name,Value\n\"a,b\",1\nValue;Name\n2;c\n",
       }) {
    EXPECT_TRUE(CsvTable::has_header(text, keys)) << text;
    EXPECT_THAT(rows_of(text), ElementsAre("a,b=1", "c=2")) << text;
  }
}

TEST(CsvTable, KeepsLineBreaksInQuotesAndFillsShortRows) {
  EXPECT_THAT(rows_of("Name,Value\n\"a\n==b\",\"\"\"\"\nc\n"), ElementsAre("a\n==b=\"", "c="));
}

TEST(CsvTable, LeavesOutARowThatWasCut) {
  EXPECT_THAT(rows_of("Name,Value\na,1\nb,\"2,0"), ElementsAre("a=1", "cut"));
  EXPECT_THAT(rows_of("Name,Value,Unit\na,1,ns\nb,2"), ElementsAre("a=1", "cut"));
}

TEST(CsvTable, NamesWhatItCannotRead) {
  EXPECT_FALSE(CsvTable::has_header("Name,Values\n", keys));
  EXPECT_THAT([] { rows_of("Name,Values\n"); }, ThrowsMessage<FileError>(HasSubstr("'Name', 'Value'")));
  EXPECT_THAT([] { rows_of("Name,Value" + std::string(200'000, ',')); },
              ThrowsMessage<FileError>(HasSubstr("limit of 100000 columns")));
}

TEST(LocalNumbers, ReadsEachLocalesSpelling) {
  for (const char* text : {"1234567", "1,234,567", "1.234.567", "1 234 567", "1\u202F234\u202F567",
                           "1'234'567", "12,34,567", "1,234,567.00", "1234567,0", "1.234567E+06"})
    EXPECT_EQ(LocalNumbers().integer(text, 1), 1234567) << text;
  for (const char* text : {"-1234.5", "-1,234.50", "-1.234,5", "-1\u00A0234,5", "-1,2345E+03"})
    EXPECT_EQ(LocalNumbers().real(text, 1), -1234.5) << text;
  for (const char* text :
       {"", "n/a", "nan", "inf", "#VALUE!", "1,2,3", "127.0.0.1", "1e999", ",", "-", "1 2"})
    EXPECT_EQ(LocalNumbers().real(text, 1), std::nullopt) << text;
  EXPECT_EQ(LocalNumbers().integer("45.920", 1), 45920);
  EXPECT_EQ(LocalNumbers().integer("8819330200067564001.0", 1), 8819330200067564001);
  EXPECT_EQ(LocalNumbers().integer("99999999999999999999", 1), std::nullopt);
}

TEST(LocalNumbers, SettlesAnAmbiguousNumberByTheOthers) {
  LocalNumbers numbers;
  EXPECT_EQ(numbers.real("1.234", 1), 1.234);
  EXPECT_THAT([&] { numbers.finish(); }, ThrowsMessage<FileError>(HasSubstr("'1.234' in line 1 may have")));
  EXPECT_EQ(numbers.real("0.5", 2), 0.5);
  EXPECT_EQ(numbers.real("1,234", 3), 1234);
  EXPECT_NO_THROW(numbers.finish());
  EXPECT_THAT([&] { numbers.real("45,92", 4); },
              ThrowsMessage<FileError>(HasSubstr("'0.5' in line 2 and '45,92' in line 4 disagree")));
}

TEST(LocalNumbers, RefusesWholeNumbersThatASpreadsheetChanged) {
  for (const char* text : {"8.81933E+15", "1,23E+15", "4.59E+04"})
    EXPECT_THAT([&] { LocalNumbers().integer(text, 7); }, ThrowsMessage<FileError>(HasSubstr("lost digits")));
  EXPECT_THAT([] { LocalNumbers().integer("45,92", 7); },
              ThrowsMessage<FileError>(HasSubstr("line 7 should be a whole number")));
}

}  // namespace
}  // namespace kprof
