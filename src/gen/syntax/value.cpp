#include "gen/syntax/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "core/error.h"
#include "gen/ir/build.h"
#include "gen/ir/linear.h"
#include "gen/ir/program.h"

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

std::optional<Op> find_op(std::string_view spelling) {
  for (auto op = Op::add; op <= Op::cos; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    if (spelling_of(op).in_language == spelling) return op;
  }
  return std::nullopt;
}

Value broadcast_of(std::span<const Value> arguments) {
  if (const auto* tensor = arguments.size() == 1 ? std::get_if<TensorName>(arguments.data()) : nullptr)
    return TensorName{tensor->id, true};
  expect_arguments("broadcast", arguments, 2);
  const Shape a = as_shape(arguments[0]);
  const Shape b = as_shape(arguments[1]);
  if (const auto shape = broadcast(a, b)) return list_of(*shape);
  throw Error("the shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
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

Exprs list_of(Dims sizes) { return transformed(sizes, index_constant); }

std::string to_text(const Value& value, bool with_brackets) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* type = std::get_if<Type>(&value)) return std::string(name_of(*type));
  if (const auto* list = std::get_if<Exprs>(&value)) {
    const auto items = transformed(*list, [](const Expr& item) { return to_text(item); });
    return with_brackets ? fmt::format("[{}]", fmt::join(items, ",")) : fmt::to_string(fmt::join(items, ","));
  }
  return fmt::to_string(as_constant(value)->value);
}

Expr operate(std::string_view symbol, const Value& left, const Value& right) {
  if ((symbol == "==" || symbol == "!=") && left.index() == right.index() &&
      !std::holds_alternative<Expr>(left))
    return constant((to_text(left) == to_text(right)) == (symbol == "==") ? 1 : 0, Type::boolean);
  if (symbol == ">") return binary(Op::less, as_scalar(right), as_scalar(left));
  if (symbol == ">=") return binary(Op::less_equal, as_scalar(right), as_scalar(left));
  return binary(find_op(symbol).value(), as_scalar(left), as_scalar(right));
}

std::optional<Value> call_built_in(std::string_view name, std::span<const Value> arguments) {
  if (name == "broadcast") return broadcast_of(arguments);
  if (name == "len") {
    expect_arguments(name, arguments, 1);
    return index_constant(std::ssize(as_list(arguments[0])));
  }
  if (name == "sum" || name == "any") throw Error("{0} needs axes, as in {0}(X[i] for i in n)", name);
  const std::optional<Op> op = find_op(name);
  if (!op) return std::nullopt;
  expect_arguments(name, arguments, is_binary(*op) ? 2 : 1);
  return is_binary(*op) ? binary(*op, as_scalar(arguments[0]), as_scalar(arguments[1]))
                        : unary(*op, as_scalar(arguments[0]));
}

Op find_reduction(std::string_view name) {
  if (name == "sum") return Op::add;
  if (name == "any") return Op::either;
  if (name == "max" || name == "min") return find_op(name).value();
  throw Error("{} is no reduction; those are sum, max, min and any", name);
}

void expect_arguments(std::string_view function, std::span<const Value> arguments, std::size_t count) {
  if (arguments.size() != count)
    throw Error("{} takes {} argument{}, and not {}", function, count, count == 1 ? "" : "s",
                arguments.size());
}

}  // namespace kprof::gen
