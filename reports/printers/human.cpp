#include "reports/printers/human.h"

#include <fmt/format.h>

#include <initializer_list>

#include "core/text.h"

namespace kprof {
namespace {

std::string three_digits(double value) {
  if (value >= 99.95) return fmt::format("{:.0f}", value);
  if (value >= 9.995) return fmt::format("{:.1f}", value);
  return value > 0 && value < 0.005 ? "<0.01" : fmt::format("{:.2f}", value);
}

/// Each suffix is a thousand of the one before.
std::string scaled(Total amount, std::initializer_list<std::string_view> suffixes) {
  const auto* suffix = suffixes.begin();
  if (amount < 1000) return fmt::format("{}{}", amount, *suffix);
  auto value = static_cast<double>(amount);
  for (; value >= 999.5 && suffix + 1 != suffixes.end(); ++suffix) value /= 1000;
  return three_digits(value).append(*suffix);
}

std::string human_integer(Total value, Unit unit) {
  switch (unit) {
    case Unit::instant:
      return fmt::format("{}.{:03} ms", human_count(value / 1'000'000), value / 1000 % 1000);
    case Unit::count: return human_count(value);
    case Unit::duration: return human_duration(value);
    case Unit::flops: return scaled(value, {"", " k", " M", " G", " T", " P", " E"});
    case Unit::bytes: return human_bytes(value);
    default: return fmt::format("{}", value);
  }
}

}  // namespace

std::string human_duration(Total ns) { return scaled(ns, {" ns", " µs", " ms", " s"}); }

std::string human_bytes(Total bytes) { return scaled(bytes, {" B", " kB", " MB", " GB", " TB", " PB"}); }

std::string human_share(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return share == 0 || share >= 1 ? fmt::format("{:.0f}%", 100 * share) : fmt::format("{:.1f}%", 100 * share);
}

std::string human_count(Total count) {
  return count < 1000 ? fmt::format("{}", count)
                      : fmt::format("{},{:03}", human_count(count / 1000), count % 1000);
}

std::string counted(Total count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", human_count(count), count == 1 ? one : many);
}

std::string human_text(const Cell& cell, const Heading& heading) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return printable(heading.abbreviate ? heading.abbreviate(*text) : *text);
  }
  if (const auto* integer = std::get_if<Total>(&cell)) return human_integer(*integer, heading.unit);
  if (const auto* real = std::get_if<double>(&cell)) {
    if (heading.unit == Unit::rate) return three_digits(*real);
    return human_share(*real) + (heading.unit == Unit::efficiency && *real > 1 ? "!" : "");
  }
  return is_empty(cell) ? "-" : plain_text(cell);
}

bool has_excess(const Table& table) {
  for (std::size_t column = 0; column < table.headings.size(); ++column) {
    for (std::size_t row = 0; table.headings[column]->unit == Unit::efficiency && row < table.row_count;
         ++row) {
      if (table.cell(row, column) > Cell(1.0)) return true;
    }
  }
  return false;
}

}  // namespace kprof
