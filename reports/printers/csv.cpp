#include "core/text.h"
#include "reports/printers/printers.h"

namespace kprof {
namespace {

std::string field_of(std::string_view name) {
  const std::string text = spreadsheet_safe(name);
  return text.find_first_of(",\";") == std::string::npos ? text : csv_quoted(text);
}

}  // namespace

void print_csv(const Table& table, const Screen& /*screen*/, std::ostream& out) {
  std::string line;
  const auto print_line = [&](auto field) {
    line.clear();
    for (std::size_t column = 0; column < table.headings.size(); ++column)
      line.append(field(column)).append(",");
    line.pop_back();
    out << (line.empty() ? "\"\"" : line) << "\r\n";  // readers skip a blank line
  };
  print_line([&](std::size_t column) { return table.headings[column]->name; });
  for (std::size_t row = 0; row < table.row_count; ++row) {
    print_line([&](std::size_t column) {
      const Cell cell = table.cell(row, column);
      return table.headings[column]->unit == Unit::text ? field_of(plain_text(cell)) : plain_text(cell);
    });
  }
}

}  // namespace kprof
