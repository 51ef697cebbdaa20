#include <memory>

#include "core/text.h"
#include "reports/printers/printers.h"

namespace kprof {
namespace {

std::string field_of(std::string_view name) {
  const std::string text = spreadsheet_safe(name);
  return text.find_first_of(",\";") == std::string::npos ? text : csv_quoted(text);
}

class CsvStream : public RowStream {
 public:
  using RowStream::RowStream;

 private:
  void print_head(const Table& table) override {
    print_line(table, [&](std::size_t column) { return std::string(table.headings[column]->name); });
  }

  void print_rows(const Table& table) override {
    for (std::size_t row = 0; row < table.row_count; ++row) {
      print_line(table, [&](std::size_t column) {
        const Cell cell = table.cell(row, column);
        return table.headings[column]->unit == Unit::text ? field_of(plain_text(cell)) : plain_text(cell);
      });
    }
  }

  void print_line(const Table& table, const std::function<std::string(std::size_t)>& field) {
    line_.clear();
    for (std::size_t column = 0; column < table.headings.size(); ++column)
      line_.append(field(column)).append(",");
    line_.pop_back();
    out << (line_.empty() ? "\"\"" : line_) << "\r\n";  // readers skip a blank line
  }

  std::string line_;
};

}  // namespace

std::unique_ptr<RowStream> csv_stream(std::ostream& out) { return std::make_unique<CsvStream>(out); }

}  // namespace kprof
