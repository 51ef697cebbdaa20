#include "gen/syntax/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "core/error.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

constexpr std::array kind_names{"a number", "a list", "a text", "a type", "a tensor without its indices"};

template <typename Wanted>
const Wanted& as(const Value& value) {
  if (const auto* wanted = std::get_if<Wanted>(&value)) return *wanted;
  throw Error("{} is needed here, and not {}", kind_names[Value(Wanted()).index()],
              kind_names[value.index()]);
}

const Expr& as_constant(const Value& value) {
  const Expr& e = as_scalar(value);
  if (!is_constant(e))
    throw Error("this must be known before the kernel runs, and it depends on an axis or data");
  return e;
}

}  // namespace

const Expr& as_scalar(const Value& value) { return as<Expr>(value); }

std::int64_t as_integer(const Value& value) {
  const Expr& e = as_constant(value);
  if (e->type != Type::index) throw Error("a whole number is needed here");
  return integer_of(e);
}

bool as_truth(const Value& value) { return as_constant(value)->value != 0; }

Type as_type(const Value& value) { return as<Type>(value); }

Exprs as_list(const Value& value) {
  return std::holds_alternative<Expr>(value) ? Exprs{as_scalar(value)} : as<Exprs>(value);
}

Shape as_shape(const Value& value) {
  Shape shape;
  for (const Expr& item : as_list(value)) {
    if (shape.emplace_back(as_integer(item)) < 0) throw Error("a size cannot be {}", shape.back());
  }
  return shape;
}

Exprs list_of(Dims sizes) {
  Exprs list;
  for (const std::int64_t size : sizes) list.push_back(index_constant(size));
  return list;
}

std::string to_text(const Value& value, bool with_brackets) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* type = std::get_if<Type>(&value)) return std::string(name_of(*type));
  if (const auto* list = std::get_if<Exprs>(&value)) {
    std::vector<std::string> items;
    for (const Expr& item : *list) items.push_back(to_text(item));
    return with_brackets ? fmt::format("[{}]", fmt::join(items, ",")) : fmt::to_string(fmt::join(items, ","));
  }
  return fmt::to_string(as_constant(value)->value);
}

}  // namespace kprof::gen
