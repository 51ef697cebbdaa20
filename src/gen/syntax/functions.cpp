#include "gen/syntax/functions.h"

#include "core/error.h"
#include "gen/ir/build.h"
#include "gen/ir/linear.h"
#include "gen/ir/program.h"

namespace kprof::gen {
namespace {

std::optional<Op> find_op(std::string_view spelling) {
  for (auto op = Op::add; op <= Op::erf; op = static_cast<Op>(static_cast<int>(op) + 1)) {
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
  const bool is_binary = op == Op::minimum || op == Op::maximum;
  expect_arguments(name, arguments, is_binary ? 2 : 1);
  return is_binary ? binary(*op, as_scalar(arguments[0]), as_scalar(arguments[1]))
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
