#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/string_pool.h"
#include "reports/table.h"

namespace kprof {

/// Which of a listing's rows and columns to show, as written on the command line.
struct Choice {
  std::string columns = "all";
  std::string order;    ///< Ties keep the listing's own.
  std::size_t top = 0;  ///< Zero for all rows.
  std::size_t max_rows = SIZE_MAX;
};

/// Rows that are worked out whole, such as findings, and not summed from launches.
class Listing {
 public:
  /// The headings must outlive its tables.
  Listing(std::string_view view, std::span<const Heading> headings) : view_(view), headings_(headings) {}

  /// One cell for each heading. Text is copied, and empty text makes an empty cell.
  void add(std::vector<Cell> row);

  /// The table shares the rows, so it may outlive the listing. Throws UsageError for an unknown column.
  Table table(const Choice& choice = {}) const;

  /// A line for each column, for --help.
  std::string reference() const;

 private:
  struct Rows {
    std::vector<std::vector<Cell>> cells;
    StringPool strings;
  };

  std::size_t column_named(std::string_view name) const;

  std::string_view view_;
  std::span<const Heading> headings_;
  std::shared_ptr<Rows> rows_ = std::make_shared<Rows>();
};

}  // namespace kprof
