#include "reports/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.h"

namespace kprof {

std::string plain_text(const Cell& cell) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) return std::string(*text);
  if (const auto* integer = std::get_if<Total>(&cell)) return fmt::format("{}", *integer);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  if (const auto* triple = std::get_if<Triple>(&cell)) return fmt::format("{}", fmt::join(*triple, ","));
  return {};
}

std::optional<bool> comes_first(const Cell& first, const Cell& second, bool descending) {
  if (first == second) return std::nullopt;
  if (is_empty(first) || is_empty(second)) return is_empty(second);
  return descending ? second < first : first < second;
}

std::vector<std::pair<std::string_view, std::optional<bool>>> split_order(std::string_view keys) {
  std::vector<std::pair<std::string_view, std::optional<bool>>> order;
  for (std::string_view key : split(keys, ',')) {
    std::optional<bool> descending;
    if (consume_suffix(key, ":asc")) descending = false;
    if (consume_suffix(key, ":desc")) descending = true;
    order.emplace_back(key, descending);
  }
  return order;
}

}  // namespace kprof
