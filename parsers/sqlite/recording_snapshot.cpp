#include "parsers/sqlite/recording_snapshot.h"

#include <algorithm>
#include <array>

#include "core/scratch_folder.h"
#include "trace/recording_schema.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t batch_rows = 16384;
constexpr std::array tables{"raw_strings", "raw_properties", "raw_problems", "raw_devices",
                            "raw_steps",   "raw_calls",      "raw_launches"};

/// A crash in mid-commit leaves a journal that must be played back, which is done to a copy.
Database open_recovered_copy(const fs::path& path) {
  const ScratchFolder folder;
  const std::string copy = folder.path() / "recording";
  for (const char* suffix : {"", "-journal"}) {
    std::error_code error;
    fs::copy_file(fs::canonical(path).string() + suffix, copy + suffix, error);
    if (error)
      throw FileError("a crash left it in mid-commit, and no copy fits in {}: {}", folder.path().string(),
                      error.message());
    fs::permissions(copy + suffix, fs::perms::owner_write, fs::perm_options::add);
  }
  Database::open(copy, Database::Access::write, Database::Locking::none).pragma("user_version");
  return Database::open_read_only(copy);  // which outlives its name
}

Database open(const fs::path& path) try {
  Database database = Database::open(path, Database::Access::read, Database::Locking::normal);
  database.pragma("user_version");
  return database;
} catch (const UnfinishedCommit&) {
  return open_recovered_copy(path);
} catch (const BusyDatabase&) {
  throw;
} catch (const FileError&) {
  return Database::open_read_only(path);  // on a file system without locks
}

}  // namespace

RecordingSnapshot::RecordingSnapshot(const fs::path& path, ReadProgress progress)
    : progress_(std::move(progress)), database_(open(path)) {
  const std::int64_t version = database_.pragma("user_version");
  if (version < 1 || version > recording::format_version) {
    throw FileError("it is a recording in format version {}, and this kprof reads versions 1 to {}", version,
                    recording::format_version);
  }
  database_.execute("BEGIN");
  for (const char* table : tables) last_rows_[table] = find_last_row(table);
  last_rows_["raw_ranges"] = find_last_row(version == 1 ? "raw_ranges" : "raw_packed_ranges");
  if (version > 1) {
    for (const char* table : {"raw_sites", "raw_blocks", "raw_allocations"})
      last_rows_[table] = find_last_row(table);
    for (const char* table : {"raw_dependencies", "raw_graph_edges"})
      last_rows_[table] = find_last_row(table);
  }
  scan("raw_properties", "name, value",
       [&](const Statement& row) { properties_.emplace(row.bytes(0), row.bytes(1)); });
  database_.execute("ROLLBACK");

  // A temporary view hides the file's own, so that the ranges of every version read alike.
  constexpr std::string_view ranges_of_version_1 =
      "raw_ranges AS SELECT rowid AS rowid, *, NULL AS collective FROM main.raw_ranges";
  database_.execute(fmt::format("PRAGMA temp_store = MEMORY; CREATE TEMP VIEW {}",
                                version == 1 ? ranges_of_version_1 : recording::unpacked_ranges()));
}

std::int64_t RecordingSnapshot::find_last_row(std::string_view table) {
  if (!database_.has_table(table)) throw FileError("it is a damaged recording, without its table {}", table);
  try {
    Statement last = database_.prepare(fmt::format("SELECT max(rowid) FROM {}", table));
    last.step();
    return last.integer(0).value_or(0);
  } catch (const CorruptDatabase&) {
    return INT64_MAX;  // the scan will get as far as it can
  }
}

std::string_view RecordingSnapshot::property(std::string_view name) const {
  const auto found = properties_.find(name);
  return found == properties_.end() ? std::string_view() : found->second;
}

Statement& RecordingSnapshot::prepared(const std::string& sql) {
  const auto known = statements_.find(sql);
  return known != statements_.end() ? known->second : statements_[sql] = database_.prepare(sql);
}

bool RecordingSnapshot::scan(const std::string& table, std::string_view columns, RowRange rows,
                             const Visitor& visit) try {
  Statement& query = prepared(
      fmt::format("SELECT {}, rowid FROM {} WHERE rowid BETWEEN ? AND ? ORDER BY rowid", columns, table));
  const int rowid = static_cast<int>(std::ranges::count(columns, ',')) + 1;
  query.bind(rows.first, std::min(rows.last, last_row(table)));
  for (std::int64_t count = 1; query.step(); ++count) {
    const std::int64_t id = query.integer(rowid).value_or(INT64_MAX);
    if (id < rows.first || id == INT64_MAX) throw CorruptDatabase("its rows are out of order");
    if (!visit(query, id)) break;
    if (count % batch_rows != 0) continue;
    rows.first = id + 1;
    query.bind(rows.first, std::min(rows.last, last_row(table)));  // which lets go of the lock
    if (progress_) progress_({rows_scanned_ += batch_rows, std::nullopt, "rows"});
  }
  query.reset();
  return true;
} catch (const CorruptDatabase&) {
  if (damaged_tables_.insert(table).second) diagnostics.note(Anomaly::damaged_table, table);
  return false;
}

void RecordingSnapshot::scan(const std::string& table, std::string_view columns,
                             const std::function<void(const Statement&)>& visit) {
  scan(table, columns, {}, [&](const Statement& row, std::int64_t /*id*/) {
    visit(row);
    return true;
  });
}

std::string RecordingSnapshot::text(std::int64_t id) {
  std::string found;
  scan("raw_strings", "value", {id, id}, [&](const Statement& row, std::int64_t /*id*/) {
    found = row.bytes(0);
    return true;
  });
  return found;
}

std::vector<std::int64_t> RecordingSnapshot::select(const std::string& sql, std::int64_t first,
                                                    std::int64_t second) try {
  Statement& query = prepared(sql);
  std::vector<std::int64_t> numbers;
  for (query.bind(first, second); query.step();) {
    if (const auto number = query.integer(0)) numbers.push_back(*number);
  }
  return numbers;
} catch (const CorruptDatabase&) {
  return {};
}

}  // namespace kprof
