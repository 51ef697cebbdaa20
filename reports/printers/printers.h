#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "reports/table.h"

namespace kprof {

/// What the terminal table has to fit. The other formats always carry everything.
struct Screen {
  std::optional<std::size_t> width;
  std::size_t max_rows = SIZE_MAX;
  bool colour = false;
  bool may_drop_columns = false;  ///< From the right, and only if nobody asked for them by name.

  std::string bold(const std::string& text) const { return colour ? "\x1b[1m" + text + "\x1b[0m" : text; }
};

struct Format {
  std::string_view name;
  std::string_view extensions;  ///< Separated by spaces.
  void (*print)(const Table&, const Screen&, std::ostream&);
  bool is_for_people;  ///< With human units and, unless told otherwise, only the main columns.
};

std::span<const Format> all_formats();

/// Throws UsageError, with the valid names.
const Format& find_format(std::string_view name);

/// The format that a file's extension implies. Throws UsageError if it implies none.
const Format& format_of_file(const std::filesystem::path& path);

void print_terminal(const Table& table, const Screen& screen, std::ostream& out);
void print_csv(const Table& table, const Screen& screen, std::ostream& out);
void print_json(const Table& table, const Screen& screen, std::ostream& out);
void print_markdown(const Table& table, const Screen& screen, std::ostream& out);
void print_html(const Table& table, const Screen& screen, std::ostream& out);

/// Breaks at spaces. Further lines are indented.
void print_wrapped(std::string_view text, std::size_t width, std::size_t indent, std::ostream& out);

}  // namespace kprof
