#include "reports/tables/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kprof {

std::string plain_text(const Cell& cell) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) return std::string(*text);
  if (const auto* integer = std::get_if<Total>(&cell)) return fmt::format("{}", *integer);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  if (const auto* triple = std::get_if<Triple>(&cell)) return fmt::format("{}", fmt::join(*triple, ","));
  return {};
}

}  // namespace kprof
