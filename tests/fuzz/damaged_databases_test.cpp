#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "core/file.h"
#include "core/scratch_folder.h"
#include "core/text.h"
#include "export/summary_file.h"
#include "parsers/read_trace.h"
#include "parsers/sqlite/stored_trace.h"
#include "tests/fuzz/uses.h"

namespace kprof::fuzz {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

const fs::path tests_folder = KPROF_TESTS_FOLDER;

/// NULL, wrong types, ids that lead nowhere or to the wrong row, and the ends of each range.
constexpr std::array bad_values{"NULL",
                                "''",
                                "'text'",
                                "x'ff00'",
                                "2.5",
                                "1e300",
                                "-1e300",
                                "0",
                                "1",
                                "-2",
                                "99",
                                "200",
                                "2147483647",
                                "4294967295",
                                "-2147483648",
                                "0x3FFFFFFFFFFFFFFF",
                                "-0x3FFFFFFFFFFFFFFF",
                                "0x7FFFFFFFFFFFFFFF",
                                "0x8000000000000000"};

Texts query(const Database& database, const std::string& sql) {
  Texts texts;
  for (Statement rows = database.prepare(sql); rows.step();) texts.emplace_back(rows.bytes(0));
  return texts;
}

Texts names_of(const Database& database, std::string_view type) {
  return query(database, fmt::format("SELECT name FROM sqlite_master WHERE type = '{}' ORDER BY 1", type));
}

Database open_to_write(const fs::path& file) {
  std::ofstream(file, std::ios::app).close();
  Database database = Database::open(file, Database::Access::write, Database::Locking::none);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  return database;
}

/// Each run of a test has the next seed, so --gtest_repeat tries other damage.
class DamagedDatabase : public testing::Test {
 protected:
  /// `launch_tables` are the words in the names of the tables that have a row for each launch.
  void damage_in_every_way(std::string_view launch_tables) {
    launch_tables_ = split(launch_tables, ' ');
    remove_constraints();
    check("", false);
    for (const auto& [table, columns] : columns_) {
      check(fmt::format("DROP TABLE {}", table), true);
      check(fmt::format("DELETE FROM {}", table), true);
      check(fmt::format("INSERT INTO {0} SELECT * FROM {0}", table), false);
      check(fmt::format("DROP TABLE {0}; CREATE VIEW {0} AS SELECT 1", table), true);
      for (const std::string& column : columns) {
        check(fmt::format("ALTER TABLE {} RENAME [{}] TO other", table, column), true);
        check(spoil(table, column), false);
        check(spoil(table, column) + spoil(table, pick(columns)) + spoil_any(), false);
      }
    }
  }

  ScratchFolder folder;
  fs::path whole = folder.path() / "whole";

 private:
  void remove_constraints() {
    Database database = open_to_write(whole);
    for (const std::string& view : names_of(database, "view")) database.execute("DROP VIEW " + view);
    for (const std::string& table : names_of(database, "table")) {
      database.execute(fmt::format(
          "CREATE TABLE loose AS SELECT * FROM {0}; DROP TABLE {0}; ALTER TABLE loose RENAME TO {0}", table));
      columns_.emplace_back(table, database.columns_of(table));
    }
  }

  template <typename List>
  const List::value_type& pick(const List& list) {
    return list[random_() % list.size()];
  }

  std::string spoil(const std::string& table, const std::string& column) {
    const char* value = pick(bad_values);
    return fmt::format("UPDATE {} SET [{}] = {}{};", table, column, value,
                       random_() % 2 == 0 ? "" : " WHERE rowid % 2 = 1");
  }

  std::string spoil_any() {
    const auto& [table, columns] = pick(columns_);
    return spoil(table, pick(columns));
  }

  std::size_t count_launches(const Database& database) const {
    std::size_t launches = 0;
    for (const std::string& table : names_of(database, "table")) {
      if (std::ranges::any_of(launch_tables_, [&](std::string_view word) { return contains(table, word); }))
        launches += query(database, "SELECT 1 FROM " + table).size();
    }
    return launches;
  }

  /// Bad values never cost a launch. Only a missing table or column may get the file refused.
  void check(const std::string& damage, bool may_be_refused) {
    SCOPED_TRACE(damage);
    const fs::path file = folder.path() / "damaged";
    fs::copy_file(whole, file, fs::copy_options::overwrite_existing);
    Database database = open_to_write(file);
    database.execute(damage);
    try {
      Trace trace = std::move(read_traces(file).at(0));
      EXPECT_EQ(trace.activities.size(), count_launches(database));
      static const Needs needs = summary_file_needs();
      print_reports(Digest(needs, {"damaged", analyse_checked(std::move(trace))}));
    } catch (const FileError& error) {
      EXPECT_TRUE(may_be_refused) << error.what();
    }
  }

  static inline unsigned runs = 0;
  std::mt19937 random_{++runs};
  std::vector<std::pair<std::string, Texts>> columns_;
  std::vector<std::string_view> launch_tables_;
};

TEST_F(DamagedDatabase, OfNsightSystems) {
  open_to_write(whole).execute(read_text_file(tests_folder / "fuzz/databases/nsys.sql"));
  damage_in_every_way("KERNEL MEMCPY MEMSET GRAPH");
}

TEST_F(DamagedDatabase, OfNvprof) {
  open_to_write(whole).execute(read_text_file(tests_folder / "fuzz/databases/nvprof.sql"));
  damage_in_every_way("KERNEL MEMCPY MEMSET");
}

TEST_F(DamagedDatabase, OfRocprofv3) {
  open_to_write(whole).execute(read_text_file(tests_folder / "fuzz/databases/rocpd.sql"));
  damage_in_every_way("kernel_dispatch memory_copy");
}

TEST_F(DamagedDatabase, OfRpd) {
  open_to_write(whole).execute(read_text_file(tests_folder / "fuzz/databases/rpd.sql"));
  damage_in_every_way("rocpd_op");
}

TEST_F(DamagedDatabase, OfARecording) {
  std::ofstream(whole) << std::ifstream(tests_folder / "record/data/format_1.sqlite").rdbuf();
  damage_in_every_way("raw_launches");
}

TEST_F(DamagedDatabase, OfARecordingWithPackedRanges) {
  std::ofstream(whole) << std::ifstream(tests_folder / "record/data/format_2.sqlite").rdbuf();
  damage_in_every_way("raw_launches");
}

TEST_F(DamagedDatabase, OfAnExport) {
  Trace trace = std::move(read_traces(tests_folder / "fuzz/cases/trace/read_every_category").at(0));
  trace.geometries.push_back(trace.activities.front().geometry);
  trace.api_calls.front().geometry = GeometryId(0);
  trace.diagnostics.note(Anomaly::synthetic);
  Database database = open_to_write(whole);
  StoredTraceWriter(database, trace, 0).add(trace, {-max_time, max_time});
  damage_in_every_way("trace_activities");
}

}  // namespace
}  // namespace kprof::fuzz
