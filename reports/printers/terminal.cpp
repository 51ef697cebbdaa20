#include <algorithm>

#include "core/text.h"
#include "reports/printers/human.h"
#include "reports/printers/printers.h"

namespace kprof {
namespace {

constexpr std::string_view gap = "  ";

class Layout {
 public:
  explicit Layout(const Table& table) : table_(table) {
    for (std::size_t column = 0; column < table.headings.size(); ++column) {
      std::size_t width = display_width(table.headings[column]->title);
      for (std::size_t row = 0; row < table.row_count; ++row)
        width = std::max(width, display_width(text(row, column)));
      widths_.push_back(width);
    }
  }

  /// Cuts text, never figures. Columns go before text gets too short to tell one name from another.
  void fit(std::size_t width, bool may_drop_columns) {
    constexpr std::size_t readable = 26;
    constexpr std::size_t shortest = 8;
    constexpr std::size_t fewest_columns = 5;
    while (may_drop_columns && widths_.size() > fewest_columns && width_with_text_up_to(readable) > width) {
      widths_.pop_back();
    }
    std::size_t limit = std::max(std::min(std::ranges::max(widths_), width), shortest);
    while (limit > shortest && width_with_text_up_to(limit) > width) --limit;
    for (std::size_t column = 0; column < widths_.size(); ++column) widths_[column] = limited(column, limit);
  }

  /// Without a row, the titles.
  std::string line(std::optional<std::size_t> row = {}) const {
    std::string result;
    for (std::size_t column = 0; column < widths_.size(); ++column) {
      const std::string content =
          ellipsize(row ? text(*row, column) : table_.headings[column]->title, widths_[column]);
      const std::string padding(widths_[column] - display_width(content), ' ');
      result.append(is_text(column) ? content + padding : padding + content).append(gap);
    }
    return std::string(trim_back(result));
  }

 private:
  bool is_text(std::size_t column) const { return table_.headings[column]->unit == Unit::text; }
  std::string text(std::size_t row, std::size_t column) const {
    std::string whole = human_text(table_, row, column);
    if (table_.headings[column] != table_.tree_heading || table_.depths[row] == 0) return whole;
    return std::string(2 * table_.depths[row], ' ') + whole.substr(whole.rfind('.') + 1);
  }

  std::size_t limited(std::size_t column, std::size_t limit) const {
    return is_text(column) ? std::min(widths_[column], limit) : widths_[column];
  }

  std::size_t width_with_text_up_to(std::size_t limit) const {
    std::size_t total = gap.size() * (widths_.size() - 1);
    for (std::size_t column = 0; column < widths_.size(); ++column) total += limited(column, limit);
    return total;
  }

  const Table& table_;
  std::vector<std::size_t> widths_;
};

}  // namespace

void print_wrapped(std::string_view text, std::size_t width, std::size_t indent, std::ostream& out) {
  width = std::max(width, indent + 20);
  std::string rest(text);
  while (display_width(rest) > width) {
    const std::size_t space = rest.rfind(' ', width);
    if (space == std::string::npos || space <= indent) break;
    out << std::string_view(rest).substr(0, space) << '\n';
    rest.replace(0, space + 1, indent, ' ');
  }
  out << ellipsize(rest, width) << '\n';
}

void print_terminal(const Table& table, const Screen& screen, std::ostream& out) {
  Layout layout(table);
  if (screen.width) layout.fit(*screen.width, screen.may_drop_columns);
  out << screen.bold(layout.line()) << '\n';
  for (std::size_t row = 0; row < table.row_count; ++row) out << layout.line(row) << '\n';
  if (table.omitted_rows > 0) {
    out << "… and " << counted(table.omitted_rows, "more row", "more rows") << "; --top 0 shows all\n";
  }
  for (const std::string& line : table.view.empty() ? std::vector<std::string>() : Legend(table).lines())
    out << ellipsize(line, screen.width.value_or(SIZE_MAX)) << '\n';
  if (!table.notes.empty()) out << '\n';
  for (const std::string& note : table.notes)
    print_wrapped(printable(note), screen.width.value_or(SIZE_MAX), 2, out);
}

}  // namespace kprof
