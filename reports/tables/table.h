#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/cell.h"
#include "core/diagnostics.h"
#include "ops/cost.h"

namespace kprof {

/// The cell as CSV has it, before any quoting.
std::string plain_text(const Cell& cell);

/// A change has a sign.
enum class Unit : std::uint8_t {
  text,
  id,
  instant,
  count,
  duration,
  flops,
  bytes,
  rate,
  share,
  efficiency,
  time_change,
  bytes_change,
  share_change
};

/// Amounts sort from the largest. The rest name things, and sort from the smallest.
constexpr bool is_amount(Unit unit) { return unit >= Unit::count; }

/// All that a printer knows of a column.
struct Heading {
  std::string_view name;   ///< In CSV, JSON and on the command line.
  std::string_view title;  ///< For people.
  Unit unit = Unit::text;
  std::string_view help;
  std::string (*abbreviate)(std::string_view) = nullptr;  ///< For people.
  bool is_always_known = false;
};

/// For a column that has no empty cells.
constexpr Heading always(Heading heading) {
  heading.is_always_known = true;
  return heading;
}

/// What printers print. Cells are made on demand, so a million launches take no memory of their own.
struct Table {
  std::string_view view;
  std::vector<const Heading*> headings;
  std::size_t row_count = 0;
  std::function<Cell(std::size_t row, std::size_t column)> cell;
  std::vector<Warning> warnings;
  std::size_t omitted_rows = 0;  ///< Left out to fit a screen.

  /// If the rows are a tree: the column of their paths, and how deep each row is.
  const Heading* tree_heading = nullptr;
  std::vector<std::size_t> depths;

  std::vector<std::string> notes;  ///< Sentences that sum up the rows. CSV has no place for them.
  /// People see it as a mark before the figure. Programs have it in columns of its own.
  std::function<Accuracy(std::size_t row, std::size_t column)> accuracy;
};

}  // namespace kprof
