#include <utility>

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

}  // namespace

void print_markdown(const Table& batch, bool is_last, RowStream& stream) {
  std::ostream& out = stream.out;
  if (!std::exchange(stream.has_head, true)) {
    for (const Heading* heading : batch.headings) out << "| " << heading->title << ' ';
    out << "|\n";
    for (const Heading* heading : batch.headings) out << (heading->unit == Unit::text ? "| --- " : "| --: ");
    out << "|\n";
  }
  for (std::size_t row = 0; row < batch.row_count; ++row) {
    for (std::size_t column = 0; column < batch.headings.size(); ++column)
      out << "| " << escaped(human_text(batch, row, column)) << ' ';
    out << "|\n";
  }
  stream.legend.add(batch);
  if (!is_last) return;

  for (const std::string& line : stream.legend.lines()) out << '\n' << escaped(line) << '\n';
  for (const std::string& note : batch.notes) out << '\n' << escaped(printable(note)) << '\n';
  for (const Warning& warning : batch.warnings)
    out << "\n> Warning: " << escaped(human_text(warning)) << '\n';
}

}  // namespace kprof
