#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace kprof {

/// SQLite met a page that makes no sense. Other pages may still be readable.
class CorruptDatabase : public FileError {
 public:
  using FileError::FileError;
};

/// Another process holds a lock that is needed.
class BusyDatabase : public FileError {
 public:
  using FileError::FileError;
};

/// A writer died in mid-commit, and only a connection that may write can undo that.
class UnfinishedCommit : public FileError {
 public:
  using FileError::FileError;
};

/// A prepared statement and its current row. Columns count from 0.
class Statement {
 public:
  /// Starts afresh with these parameters. Text is not copied, so it must outlive the steps.
  template <typename... Values>
  void bind(const Values&... values) {
    reset();
    int position = 0;
    (bind_one(++position, values), ...);
  }

  /// For a statement without results.
  template <typename... Values>
  void run(const Values&... values) {
    bind(values...);
    step();
  }

  /// For parameters whose number is known only at run time: `reset`, then each in turn, counting from 1.
  void reset();
  void bind_one(int position, std::optional<std::int64_t> number);
  void bind_one(int position, std::string_view text);
  void bind_real(int position, double number);

  /// Moves to the next row, and says whether there is one.
  bool step();

  /// Nothing for NULL, and for a value that is no whole number.
  std::optional<std::int64_t> integer(int column) const {
    std::int64_t number = 0;
    return read_integer(column, number) ? std::optional(number) : std::nullopt;
  }
  /// Text or a blob, valid until the next step. Empty for NULL.
  std::string_view bytes(int column) const;

 private:
  friend class Database;

  // An optional that is returned from another file goes through memory, which is slow for every cell of a
  // scan.
  bool read_integer(int column, std::int64_t& number) const;

  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// The `application_id` of the database that starts with `head`.
std::int64_t application_id_in(std::string_view head);

/// Faults throw FileError, without the file's name.
class Database {
 public:
  /// Opens a file that someone else wrote, without locking it or creating anything beside it.
  static Database open_read_only(const std::filesystem::path& path);

  enum class Access : std::uint8_t { read, write };
  enum class Locking : std::uint8_t { normal, none };
  /// Opens a file that exists, and that others may be using. A reader waits for a writer to commit, but a
  /// writer does not wait for a reader.
  static Database open(const std::filesystem::path& path, Access access, Locking locking);

  static Database in_memory();
  /// The bytes of the file that would hold this database.
  std::string image() const;

  Statement prepare(const std::string& sql) const;
  void execute(const std::string& sql);
  std::int64_t pragma(std::string_view name) const;

  /// Empty if there is no such table. Views do not count: a view can run for ever.
  std::vector<std::string> columns_of(std::string_view table) const;
  bool has_table(std::string_view table) const { return !columns_of(table).empty(); }

 private:
  static Database open_uri(const std::string& uri, int flags);

  struct Close {
    void operator()(sqlite3* database) const;
  };
  std::unique_ptr<sqlite3, Close> database_;
};

}  // namespace kprof
