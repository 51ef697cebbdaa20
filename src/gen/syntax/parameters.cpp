#include "gen/syntax/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/text.h"
#include "gen/ir/build.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

using Parsed = std::optional<Value>;

Parsed integer_within(std::string_view text, std::int64_t low, std::int64_t high) {
  const auto number = parse_number<std::int64_t>(text);
  return number && *number >= low && *number <= high ? Parsed(index_constant(*number)) : std::nullopt;
}

Parsed parse_size(std::string_view text) { return integer_within(text, 0, max_index); }

Parsed parse_sizes(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::string items(text);
  std::ranges::replace(items, 'x', ',');
  Exprs list;
  for (const std::string_view item : split(items, ',')) {
    const Parsed size = parse_size(trim(item));
    if (!size) return std::nullopt;
    list.push_back(as_scalar(*size));
  }
  return list;
}

Parsed parse_flag(std::string_view text) {
  if (equal_ignoring_case(text, "true")) return index_constant(1);
  return equal_ignoring_case(text, "false") ? index_constant(0) : integer_within(text, 0, 1);
}

struct ParameterKind {
  std::string_view name;
  std::string_view description;  // empty for a type
  Parsed (*parse)(std::string_view);
};

constexpr auto kinds = std::to_array<ParameterKind>({
    {"size", "a whole number from 0 up", parse_size},
    {"sizes", "whole numbers from 0 up, such as 2,3", parse_sizes},
    {"integer", "a whole number",
     [](std::string_view text) { return integer_within(text, -max_index, max_index); }},
    {"number", "a number",
     [](std::string_view text) { return parse_literal(text) ? Parsed(parse_literal(text)) : std::nullopt; }},
    {"flag", "0 or 1", parse_flag},
    {"type", "", [](std::string_view text) { return Parsed(parse_type(text)); }},
});

bool is_choice(const Statement& declaration) {
  return !declaration.items.empty() && declaration.items[0].kind == Syntax::Kind::text;
}

const ParameterKind& kind_of(const Statement& declaration) {
  if (declaration.items.empty()) return kinds[0];
  const auto* kind = std::ranges::find(kinds, declaration.items[0].word, &ParameterKind::name);
  if (kind != kinds.end()) return *kind;
  throw SourceError(declaration.items[0].at,
                    "a parameter is a size, sizes, integer, number, flag or type, or a choice of texts");
}

}  // namespace

Assignments parse_assignments(std::string_view text) {
  std::string items(text);
  std::ranges::replace_if(items, is_space, ',');
  Assignments assignments;
  for (const std::string_view item : split(items, ',')) {
    const std::size_t equals = item.find('=');
    const bool continues_list = equals == std::string_view::npos && !assignments.empty() && is_digit(item[0]);
    if (continues_list) {
      assignments.back().second += fmt::format(",{}", item);
      continue;
    }
    if (equals == std::string_view::npos || equals == 0) throw UsageError("'{}' is not NAME=VALUE", item);
    const std::string name(item.substr(0, equals));
    if (std::ranges::count(assignments, name, &Assignments::value_type::first) > 0)
      throw UsageError("{} is given twice", name);
    assignments.emplace_back(name, item.substr(equals + 1));
  }
  return assignments;
}

Value parse_parameter(const Statement& declaration, std::string_view text) {
  std::string expected = "one of";
  if (is_choice(declaration)) {
    for (const Syntax& choice : declaration.items) {
      if (equal_ignoring_case(choice.word, text)) return std::string(choice.word);
      expected += fmt::format("{} {}", &choice == declaration.items.data() ? "" : ",", choice.word);
    }
  } else {
    if (const Parsed value = kind_of(declaration).parse(text)) return *value;
    const std::string_view description = kind_of(declaration).description;
    expected = description.empty() ? "one of " + element_type_names() : std::string(description);
  }
  throw UsageError("{}={} is not supported: {} takes {}", declaration.name, text, declaration.name, expected);
}

void check_kind(const Statement& declaration) {
  if (!is_choice(declaration)) kind_of(declaration);
}

bool is_list(const Statement& declaration) {
  return !is_choice(declaration) && kind_of(declaration).name == "sizes";
}

Expr parse_literal(std::string_view text) {
  if (const Parsed whole = integer_within(text, -max_index, max_index)) return as_scalar(*whole);
  if (consume_prefix(text, "0x")) {
    std::uint32_t bits = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), bits, 16);
    return error == std::errc() && end == text.end() ? index_constant(bits) : nullptr;
  }
  const auto real = parse_number<double>(text);
  return real && !std::isnan(*real) ? constant(*real, Type::f32) : nullptr;
}

}  // namespace kprof::gen
