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
                            "raw_steps",   "raw_ranges",     "raw_calls",    "raw_launches"};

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

RecordingSnapshot::RecordingSnapshot(const fs::path& path, Diagnostics& diagnostics,
                                     const ReadProgress& progress)
    : diagnostics_(diagnostics), progress_(progress), database_(open(path)) {
  if (const std::int64_t version = database_.pragma("user_version"); version != recording::format_version) {
    throw FileError("it is a recording in format version {}, and this kprof reads version {}", version,
                    recording::format_version);
  }
  database_.execute("BEGIN");
  note_extent();
  scan("raw_properties", "name, value",
       [&](const Statement& row) { properties_.emplace(row.bytes(0), row.bytes(1)); });
  database_.execute("ROLLBACK");
}

void RecordingSnapshot::note_extent() {
  for (const char* table : tables) {
    if (!database_.has_table(table))
      throw FileError("it is a damaged recording, without its table {}", table);
    try {
      Statement last = database_.prepare(fmt::format("SELECT max(rowid) FROM {}", table));
      last.step();
      last_rows_[table] = last.integer(0).value_or(0);
    } catch (const CorruptDatabase&) {
      last_rows_[table] = INT64_MAX;  // the scan will get as far as it can
    }
  }
}

std::string_view RecordingSnapshot::property(std::string_view name) const {
  const auto found = properties_.find(name);
  return found == properties_.end() ? std::string_view() : found->second;
}

void RecordingSnapshot::scan(const std::string& table, std::string_view columns,
                             const std::function<void(const Statement&)>& visit) try {
  Statement query = database_.prepare(
      fmt::format("SELECT {}, rowid FROM {} WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT {}", columns,
                  table, batch_rows));
  const int rowid = static_cast<int>(std::ranges::count(columns, ',')) + 1;
  std::int64_t position = -1;
  for (std::int64_t rows = batch_rows; rows == batch_rows;) {
    const std::int64_t from = position;
    query.bind(from, last_rows_.at(table));
    for (rows = 0; query.step(); ++rows) {
      visit(query);
      position = query.integer(rowid).value_or(INT64_MAX);
    }
    if (rows > 0 && position <= from) throw CorruptDatabase("its rows are out of order");
    if (progress_) progress_({rows_scanned_ += rows, std::nullopt, "rows"});
  }
} catch (const CorruptDatabase&) {
  diagnostics_.note(Anomaly::damaged_table, table);
}

}  // namespace kprof
