#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "reports/tables/table.h"

namespace kprof {

/// What the terminal table has to fit. The other formats always carry everything.
struct Screen {
  std::optional<std::size_t> width;
  std::size_t max_rows = SIZE_MAX;
  bool colour = false;
  bool may_drop_columns = false;  ///< From the right, and only if nobody asked for them by name.

  std::string bold(const std::string& text) const { return colour ? "\x1b[1m" + text + "\x1b[0m" : text; }
};

/// Prints rows that come in batches with the same columns. It prints nothing before the first batch.
class RowStream {
 public:
  explicit RowStream(std::ostream& stream) : out(stream) {}
  virtual ~RowStream() = default;
  RowStream(const RowStream&) = delete;
  RowStream& operator=(const RowStream&) = delete;

  void add(const Table& batch);
  /// The last batch, whose notes and warnings are those of all.
  void finish(const Table& last);
  std::size_t row_count() const { return row_count_; }

 protected:
  virtual void print_head(const Table& table) = 0;
  virtual void print_rows(const Table& table) = 0;
  virtual void print_foot(const Table& /*table*/) {}

  std::ostream& out;

 private:
  bool has_head_ = false;
  std::size_t row_count_ = 0;
};

std::unique_ptr<RowStream> csv_stream(std::ostream& out);
std::unique_ptr<RowStream> json_stream(std::ostream& out);
std::unique_ptr<RowStream> markdown_stream(std::ostream& out);

struct Format {
  std::string_view name;
  std::string_view extensions;  ///< Separated by spaces.
  void (*print)(const Table&, const Screen&, std::ostream&);
  bool is_for_people;  ///< With human units and, unless told otherwise, only the main columns.
  /// Null for a format that must see all the rows to lay them out.
  std::unique_ptr<RowStream> (*stream)(std::ostream&) = nullptr;
};

std::span<const Format> all_formats();

/// Throws UsageError, with the valid names.
const Format& find_format(std::string_view name);

/// The format that a file's extension implies. Throws UsageError if it implies none.
const Format& format_of_file(const std::filesystem::path& path);

void print_terminal(const Table& table, const Screen& screen, std::ostream& out);
void print_html(const Table& table, const Screen& screen, std::ostream& out);

/// Breaks at spaces. Further lines are indented.
void print_wrapped(std::string_view text, std::size_t width, std::size_t indent, std::ostream& out);

}  // namespace kprof
