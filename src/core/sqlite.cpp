#include "core/sqlite.h"

#include <sqlite3.h>

#include "core/text.h"

static_assert(SQLITE_VERSION_NUMBER >= 3036000, "kprof needs SQLite 3.36 or later");

namespace kprof {
namespace {

constexpr int max_value_mib = 64;
constexpr int reader_patience_ms = 30'000;

/// The `errno` behind an error, or 0.
int system_cause(sqlite3* database, int code) {
  int cause = 0;
  if (code == SQLITE_IOERR) sqlite3_file_control(database, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
  // That knows the main file only, and not its journal.
  if (cause == 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) cause = sqlite3_system_errno(database);
  return cause;
}

[[noreturn]] void fail(sqlite3* database) {
  const int code = sqlite3_errcode(database);
  if (code == SQLITE_NOMEM) throw std::bad_alloc();  // also the code of a null database
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    throw CorruptDatabase("it is a damaged SQLite file: {}", sqlite3_errmsg(database));
  }
  if (code == SQLITE_TOOBIG) throw FileError("a string is longer than the limit of {} MiB", max_value_mib);
  if (code == SQLITE_BUSY) throw BusyDatabase("another program keeps it locked");
  if (code == SQLITE_FULL) throw FileError("the disk is full");
  if (sqlite3_extended_errcode(database) == SQLITE_READONLY_ROLLBACK)
    throw UnfinishedCommit("its writer died in the middle of a commit");
  if (sqlite3_extended_errcode(database) == SQLITE_READONLY_DBMOVED)
    throw FileError("it was moved or removed");
  const std::string words = sqlite3_errmsg(database);
  const int cause = system_cause(database, code);
  const std::string reason = cause != 0 ? std::generic_category().message(cause) : words;
  if (sqlite3_db_readonly(database, "main") == 0) throw FileError("{}", reason);
  throw FileError("SQLite cannot read it: {}", reason);
}

/// A parameter that is refused would silently stay NULL.
void check_binding(sqlite3_stmt* statement, int result) {
  if (result != SQLITE_OK) fail(sqlite3_db_handle(statement));
}

/// SQLite follows links, and must have room to name a journal beside the file.
std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code missing;
  std::filesystem::path real = std::filesystem::canonical(path, missing);
  if (missing) real = std::filesystem::absolute(path);
  const std::size_t limit = sqlite3_vfs_find(nullptr)->mxPathname - std::string_view("-journal").size();
  if (real.native().size() > limit)
    throw FileError("its path is longer than SQLite's limit of {} bytes", limit);
  return real;
}

std::string file_uri(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const char c : real_path(path).string()) {
    uri += contains("%?#", {&c, 1}) ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return uri;
}

bool has_write_ahead_log(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::file_size(real_path(path).string() + "-wal", missing) > 0 && !missing;
}

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Statement::reset() { sqlite3_reset(statement_.get()); }

void Statement::bind_one(int position, std::optional<std::int64_t> number) {
  sqlite3_stmt* const statement = statement_.get();
  check_binding(statement, number ? sqlite3_bind_int64(statement, position, *number)
                                  : sqlite3_bind_null(statement, position));
}

void Statement::bind_one(int position, std::string_view text) {
  check_binding(statement_.get(),
                sqlite3_bind_text64(statement_.get(), position, text.empty() ? "" : text.data(), text.size(),
                                    SQLITE_STATIC, SQLITE_UTF8));
}

void Statement::bind_real(int position, double number) {
  check_binding(statement_.get(), sqlite3_bind_double(statement_.get(), position, number));
}

bool Statement::step() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
  return result == SQLITE_ROW;
}

bool Statement::read_integer(int column, std::int64_t& number) const {
  // One look-up of the column in place of two. A value needs no lock, since no connection has one.
  sqlite3_value* value = sqlite3_column_value(statement_.get(), column);
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL || type == SQLITE_BLOB) return false;
  const std::optional<std::int64_t> read =
      type == SQLITE_TEXT ? parse_number<std::int64_t>(bytes(column)) : sqlite3_value_int64(value);
  number = read.value_or(0);
  return read.has_value();
}

std::string_view Statement::bytes(int column) const {
  sqlite3_stmt* const statement = statement_.get();
  // As a blob, the text of a UTF-16 database would stay UTF-16, and asking for its size would free it.
  const void* data = sqlite3_column_type(statement, column) == SQLITE_BLOB
                         ? sqlite3_column_blob(statement, column)
                         : sqlite3_column_text(statement, column);
  if (!data && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) throw std::bad_alloc();
  return {static_cast<const char*>(data), static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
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

Database Database::in_memory() { return open_uri(":memory:", SQLITE_OPEN_READWRITE); }

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(database_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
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

std::int64_t application_id_in(std::string_view head) {
  if (!head.starts_with(std::string_view("SQLite format 3\0", 16))) return 0;
  constexpr std::size_t id_offset = 68;
  std::int64_t id = 0;
  for (const char byte : head.substr(std::min(id_offset, head.size()), 4))
    id = id << 8 | static_cast<unsigned char>(byte);
  return id;
}

}  // namespace kprof
