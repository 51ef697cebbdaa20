#include "core/sqlite.h"

#include <gmock/gmock.h>

#include <fstream>

#include "core/scratch_folder.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

Database create(const fs::path& path, const std::string& sql) {
  std::ofstream(path).close();
  Database database = Database::open(path, Database::Access::write, Database::Locking::normal);
  database.execute(sql);
  return database;
}

std::string first_value(const Database& database) {
  Statement query = database.prepare("SELECT x FROM t");
  return query.step() ? std::string(query.bytes(0)) : "no row";
}

TEST(Sqlite, ReadsTheTextOfAUtf16DatabaseAsUtf8) {
  Database database = Database::in_memory();
  database.execute("PRAGMA encoding = 'UTF-16'; CREATE TABLE t (x); INSERT INTO t VALUES ('gemm é')");
  EXPECT_EQ(first_value(database), "gemm é");
}

TEST(Sqlite, AValueThatIsTooLongDoesNotBecomeNull) {
  Database database = Database::in_memory();
  database.execute("CREATE TABLE t (x)");
  EXPECT_THAT([&] { database.prepare("INSERT INTO t VALUES (?)").run(std::string(65 << 20, 'x')); },
              ThrowsMessage<FileError>(HasSubstr("limit of 64 MiB")));
}

TEST(Sqlite, FindsAWriteAheadLogThroughALink) {
  const ScratchFolder folder;
  const Database writer = create(folder.path() / "real",
                                 "PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (7)");
  fs::create_symlink("real", folder.path() / "link");
  EXPECT_EQ(first_value(Database::open_read_only(folder.path() / "link")), "7");
}

TEST(Sqlite, SaysThatItsFileWasRemoved) {
  const ScratchFolder folder;
  Database database = create(folder.path() / "file", "CREATE TABLE t (x)");
  fs::remove(folder.path() / "file");
  EXPECT_THAT([&] { database.execute("INSERT INTO t VALUES (1)"); },
              ThrowsMessage<FileError>(HasSubstr("moved or removed")));
}

TEST(Sqlite, NamesItsLimitOnPaths) {
  const ScratchFolder folder;
  const std::string long_name(250, 'x');
  fs::create_directories(folder.path() / long_name / long_name);
  EXPECT_THAT([&] { create(folder.path() / long_name / long_name / "file", ""); },
              ThrowsMessage<FileError>(HasSubstr("path is longer")));
}

}  // namespace
}  // namespace kprof
