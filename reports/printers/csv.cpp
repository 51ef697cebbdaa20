#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "core/text.h"
#include "reports/printers/printers.h"
#include "reports/tables/table.h"

namespace kprof {
namespace {

std::string field_of(std::string_view name) {
  const std::string text = spreadsheet_safe(name);
  return text.find_first_of(",\";") == std::string::npos ? text : csv_quoted(text);
}

void print_line(const Table& table, std::string& line, std::ostream& out, auto field) {
  line.clear();
  for (std::size_t column = 0; column < table.headings.size(); ++column)
    line.append(field(column)).append(",");
  line.pop_back();
  out << (line.empty() ? "\"\"" : line) << "\r\n";  // readers skip a blank line
}

}  // namespace

std::string plain_text(const Cell& cell) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) return std::string(*text);
  if (const auto* integer = std::get_if<Total>(&cell)) return fmt::format("{}", *integer);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  if (const auto* triple = std::get_if<Triple>(&cell)) return fmt::format("{}", fmt::join(*triple, ","));
  return {};
}

void print_csv(const Table& batch, bool /*is_last*/, RowStream& stream) {
  std::string line;  // reused, to allocate once
  if (!std::exchange(stream.has_head, true))
    print_line(batch, line, stream.out, [&](std::size_t column) { return batch.headings[column]->name; });
  for (std::size_t row = 0; row < batch.row_count; ++row) {
    print_line(batch, line, stream.out, [&](std::size_t column) {
      const Cell cell = batch.cell(row, column);
      return batch.headings[column]->unit == Unit::text ? field_of(plain_text(cell)) : plain_text(cell);
    });
  }
}

}  // namespace kprof
