#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "reports/tables/table.h"

namespace kprof {

struct PageSection {
  /// How page.js shows the table. All but the first take columns by name.
  enum class Kind : std::uint8_t { table, findings, wall_time, roofline };

  std::string title;
  Kind kind = Kind::table;
  Table rows;
  Table roofs;  ///< For a roofline.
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
