#include "reports/printers/human.h"

#include <fmt/format.h>

#include <cmath>

#include "core/text.h"

namespace kprof {
namespace {

/// What rounds to nothing has no sign.
std::string with_sign(bool is_negative, const std::string& size) {
  if (size.starts_with('<') || size == "0 ns" || size == "0 B" || size == "0%") return size;
  return (is_negative ? "-" : "+") + size;
}

std::string human_integer(Total value, Unit unit) {
  switch (unit) {
    case Unit::instant:
      return fmt::format("{}.{:03} ms", human_count(value / 1'000'000), value / 1000 % 1000);
    case Unit::time_change: return with_sign(value < 0, human_duration(value < 0 ? -value : value));
    case Unit::bytes_change: return with_sign(value < 0, human_bytes(value < 0 ? -value : value));
    case Unit::count: return human_count(value);
    case Unit::duration: return human_duration(value);
    case Unit::flops: return human_flops(value);
    case Unit::bytes: return human_bytes(value);
    default: return fmt::format("{}", value);
  }
}

}  // namespace

std::string human_text(const Cell& cell, const Heading& heading) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return printable(heading.abbreviate ? heading.abbreviate(*text) : *text);
  }
  if (const auto* integer = std::get_if<Total>(&cell)) return human_integer(*integer, heading.unit);
  if (const auto* real = std::get_if<double>(&cell)) {
    if (heading.unit == Unit::share_change) return with_sign(*real < 0, human_share(std::abs(*real)));
    if (heading.unit == Unit::rate || heading.unit == Unit::count) return three_digits(*real);
    return human_share(*real) + (heading.unit == Unit::efficiency && *real > 1 ? "!" : "");
  }
  return is_empty(cell) ? "-" : plain_text(cell);
}

std::string human_text(const Cell& cell, const Heading& heading, Accuracy accuracy) {
  const std::string text = human_text(cell, heading);
  const bool needs_none = is_empty(cell) || (text.starts_with('<') && accuracy == Accuracy::upper_bound);
  return needs_none ? text : std::string(mark_of(accuracy)) + text;
}

std::string human_text(const Table& table, std::size_t row, std::size_t column) {
  return human_text(table.cell(row, column), *table.headings[column],
                    table.accuracy ? table.accuracy(row, column) : Accuracy::exact);
}

void Legend::add(const Table& table) {
  for (std::size_t column = 0; column < table.headings.size(); ++column) {
    const Unit unit = table.headings[column]->unit;
    for (std::size_t row = 0; is_amount(unit) && row < table.row_count; ++row) {
      has_excess_ |= unit == Unit::efficiency && table.cell(row, column) > Cell(1.0);
      if (table.accuracy && !is_empty(table.cell(row, column)))
        accuracies_.insert(table.accuracy(row, column));
    }
  }
}

std::vector<std::string> Legend::lines() const {
  std::vector<std::string> lines;
  if (has_excess_) lines.emplace_back("! is above the device's limit; the column above_limit says why");
  if (accuracies_.contains(Accuracy::assumed))
    lines.emplace_back("~ rests on a guess; the column reason says which");
  if (accuracies_.contains(Accuracy::upper_bound))
    lines.emplace_back("≤ is an upper bound; the column reason says why");
  return lines;
}

std::string human_text(const Warning& warning) {
  return printable(warning.file.empty() ? warning.message : warning.file + ": " + warning.message);
}

}  // namespace kprof
