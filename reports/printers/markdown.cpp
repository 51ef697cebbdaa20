#include <memory>

#include "core/text.h"
#include "reports/printers/human.h"
#include "reports/printers/printers.h"

namespace kprof {
namespace {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (contains("\\`*_[]<>|&~$!", {&c, 1})) result += '\\';
    result += c;
  }
  return result;
}

class MarkdownStream : public RowStream {
 public:
  using RowStream::RowStream;

 private:
  void print_head(const Table& table) override {
    for (const Heading* heading : table.headings) out << "| " << heading->title << ' ';
    out << "|\n";
    for (const Heading* heading : table.headings) out << (heading->unit == Unit::text ? "| --- " : "| --: ");
    out << "|\n";
  }

  void print_rows(const Table& table) override {
    for (std::size_t row = 0; row < table.row_count; ++row) {
      for (std::size_t column = 0; column < table.headings.size(); ++column)
        out << "| " << escaped(human_text(table, row, column)) << ' ';
      out << "|\n";
    }
    legend_.add(table);
  }

  void print_foot(const Table& table) override {
    for (const std::string& line : legend_.lines()) out << '\n' << escaped(line) << '\n';
    for (const std::string& note : table.notes) out << '\n' << escaped(printable(note)) << '\n';
    for (const Warning& warning : table.warnings)
      out << "\n> Warning: " << escaped(human_text(warning)) << '\n';
  }

  Legend legend_;
};

}  // namespace

std::unique_ptr<RowStream> markdown_stream(std::ostream& out) {
  return std::make_unique<MarkdownStream>(out);
}

}  // namespace kprof
