#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reports/printers/human.h"

namespace kprof {

struct TypicalStep;

/// What the terminal table has to fit. The other formats always carry everything.
struct Screen {
  std::optional<std::size_t> width;
  std::size_t max_rows = SIZE_MAX;
  bool colour = false;
  bool may_drop_columns = false;  ///< From the right, and only if nobody asked for them by name.

  std::string bold(const std::string& text) const { return colour ? "\x1b[1m" + text + "\x1b[0m" : text; }
};

/// Where rows go that come in batches with the same columns.
struct RowStream {
  std::ostream& out;
  bool has_head = false;
  bool has_rows = false;
  Legend legend{};
};

/// The notes and warnings of the last batch are those of all.
using PrintBatch = void(const Table& batch, bool is_last, RowStream& stream);
PrintBatch print_csv, print_json, print_markdown;

struct Format {
  std::string_view name;
  std::string_view extensions;  ///< Separated by spaces.
  void (*print)(const Table&, const Screen&, std::ostream&);
  bool is_for_people;  ///< With human units and, unless told otherwise, only the main columns.
  /// Null for a format that must see all the rows to lay them out.
  PrintBatch* print_batch = nullptr;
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

struct PageSection {
  /// How page.js shows the table. All but the first take columns by name.
  enum class Kind : std::uint8_t {
    table,
    findings,
    wall_time,
    roofline,
    timeline,
    waterfall,
    memory_curve,
    memory_findings
  };

  std::string title;
  Kind kind = Kind::table;
  Table rows;
  Table roofs;  ///< For a roofline.
  // For a timeline.
  const TypicalStep* step = nullptr;
  std::vector<std::string> finding_ids;  ///< In the order of the page's findings.
};

struct Page {
  std::string title;
  std::vector<std::string> lines;
  std::vector<PageSection> sections;
  std::vector<std::string> footnotes;
  std::vector<Warning> warnings;
};

/// One HTML file that needs nothing else.
void print_page(const Page& page, std::ostream& out);

}  // namespace kprof
