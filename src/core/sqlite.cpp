#include "core/sqlite.h"

#include <sqlite3.h>

#include "core/text.h"

namespace kprof {
namespace {

constexpr int max_value_mib = 64;
constexpr int reader_patience_ms = 30'000;

[[noreturn]] void fail(sqlite3* database) {
  const int code = sqlite3_errcode(database);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    throw CorruptDatabase("it is a damaged SQLite file: {}", sqlite3_errmsg(database));
  }
  if (code == SQLITE_TOOBIG) throw FileError("a string is longer than the limit of {} MiB", max_value_mib);
  if (code == SQLITE_BUSY) throw BusyDatabase("another program keeps it locked");
  if (sqlite3_extended_errcode(database) == SQLITE_READONLY_ROLLBACK)
    throw UnfinishedCommit("its writer died in the middle of a commit");
  if (sqlite3_db_readonly(database, "main") == 0) {
    int cause = 0;
    if (code == SQLITE_IOERR) sqlite3_file_control(database, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (code == SQLITE_CANTOPEN) cause = sqlite3_system_errno(database);
    if (code == SQLITE_FULL) throw FileError("the disk is full");
    throw FileError("{}", cause != 0 ? std::generic_category().message(cause) : sqlite3_errmsg(database));
  }
  throw FileError("SQLite cannot read it: {}", sqlite3_errmsg(database));
}

std::string file_uri(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const char c : std::filesystem::absolute(path).string()) {
    uri += contains("%?#", {&c, 1}) ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return uri;
}

bool has_write_ahead_log(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::file_size(path.string() + "-wal", missing) > 0 && !missing;
}

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Statement::reset() { sqlite3_reset(statement_.get()); }

void Statement::bind_one(int position, std::optional<std::int64_t> number) {
  number ? sqlite3_bind_int64(statement_.get(), position, *number)
         : sqlite3_bind_null(statement_.get(), position);
}

void Statement::bind_one(int position, std::string_view text) {
  sqlite3_bind_text64(statement_.get(), position, text.empty() ? "" : text.data(), text.size(), SQLITE_STATIC,
                      SQLITE_UTF8);
}

void Statement::bind_real(int position, double number) {
  sqlite3_bind_double(statement_.get(), position, number);
}

bool Statement::step() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
  return result == SQLITE_ROW;
}

std::optional<std::int64_t> Statement::integer(int column) const {
  switch (sqlite3_column_type(statement_.get(), column)) {
    case SQLITE_INTEGER:
    case SQLITE_FLOAT: return sqlite3_column_int64(statement_.get(), column);
    case SQLITE_TEXT: return parse_number<std::int64_t>(bytes(column));
    default: return std::nullopt;
  }
}

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Database::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }

Database Database::open_read_only(const std::filesystem::path& path) {
  // An immutable file needs no locks or side files, but its write-ahead log would be ignored.
  return open_uri(file_uri(path) + (has_write_ahead_log(path) ? "?mode=ro" : "?immutable=1"),
                  SQLITE_OPEN_READONLY);
}

Database Database::open(const std::filesystem::path& path, Access access, Locking locking) {
  Database database = open_uri(file_uri(path) + (locking == Locking::none ? "?nolock=1" : ""),
                               access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
  if (access == Access::read) sqlite3_busy_timeout(database.database_.get(), reader_patience_ms);
  return database;
}

Database Database::open_uri(const std::string& uri, int flags) {
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(uri.c_str(), &handle, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.database_.reset(handle);
  if (result != SQLITE_OK) fail(handle);
  sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, max_value_mib << 20);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  // Despite its name this writes nothing: it lets SQLite open a file that is shorter than its header says.
  if (flags == SQLITE_OPEN_READONLY) sqlite3_db_config(handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  return database;
}

Statement Database::prepare(const std::string& sql) const {
  sqlite3_stmt* handle = nullptr;
  if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &handle, nullptr) != SQLITE_OK)
    fail(database_.get());
  Statement statement;
  statement.statement_.reset(handle);
  return statement;
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    fail(database_.get());
}

std::int64_t Database::pragma(std::string_view name) const {
  Statement query = prepare(fmt::format("PRAGMA {}", name));
  return query.step() ? query.integer(0).value_or(0) : 0;
}

std::vector<std::string> Database::columns_of(std::string_view table) const {
  Statement query = prepare(
      "SELECT name FROM pragma_table_info(?1) "
      "WHERE EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE)");
  query.bind(table);
  std::vector<std::string> columns;
  while (query.step()) columns.emplace_back(query.bytes(0));
  return columns;
}

}  // namespace kprof
