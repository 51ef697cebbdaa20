#include "ops/custom/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr std::size_t longest_formula = 2000;  // which also bounds the depth of recursion

using Operation = std::function<Count(Count, Count)>;

Count divide(Count a, Count b) {
  require(b > 0, "its formula divides by a number that is not positive");
  return a.value() / b.value();
}

Formula combine(Formula a, Formula b, const Operation& operation) {
  return [a = std::move(a), b = std::move(b), operation](Operands& op) { return operation(a(op), b(op)); };
}

/// A size of a tensor, or an item of a list.
Count item_of(Operands& op, const std::string& name, Count position) {
  const IntegerList items =
      op.optional_tensor(name) ? op.tensor(name).shape : op.integers(name).value_or(IntegerList());
  const Count index = position < 0 ? position + std::ssize(items) : position;
  if (index < 0 || index >= std::ssize(items))
    lack(fmt::format("`{}` has no item {}", name, position.value()));
  return items[index.value()];
}

/// A list counts all its tensors, and None counts nothing.
TensorList tensors_in(Operands& op, const std::string& name) {
  if (auto list = op.tensor_list(name)) return std::move(*list);
  return op.is_none(name) ? TensorList() : TensorList{op.tensor(name)};
}

///     sum     = product {("+" | "-") product}
///     product = factor {("*" | "/") factor}
///     factor  = number | "-" factor | "(" sum ")" | function "(" ... ")" | name ["[" sum "]"]
class Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string_view>& arguments)
      : rest_(text), arguments_(arguments) {}

  Formula whole() {
    Formula formula = sum();
    if (!trim(rest_).empty()) fail("an operator");
    return formula;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw Error("expected {} {}", expected,
                trim(rest_).empty() ? "at the end" : fmt::format("at \"{}\"", ellipsize(trim(rest_), 20)));
  }

  bool consume(std::string_view token) {
    rest_ = trim_front(rest_);
    return consume_prefix(rest_, token);
  }

  Formula closed_by(std::string_view token, Formula formula) {
    if (!consume(token)) fail(fmt::format("\"{}\"", token));
    return formula;
  }

  std::string word() {
    rest_ = trim_front(rest_);
    const std::string_view text =
        rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"));
    if (text.empty()) fail("a number or a name");
    rest_.remove_prefix(text.size());
    return std::string(text);
  }

  std::string argument(std::string name) const {
    if (name == "_" || std::ranges::count(arguments_, name) == 0)
      throw Error("\"{}\" is not among the arguments", name);
    return name;
  }

  Formula sum() {
    for (Formula result = product();;) {
      const bool adds = consume("+");
      if (!adds && !consume("-")) return result;
      result = combine(std::move(result), product(), adds ? Operation(std::plus()) : std::minus());
    }
  }

  Formula product() {
    for (Formula result = factor();;) {
      const bool divides = consume("//") || consume("/");
      if (!divides && !consume("*")) return result;
      result = combine(std::move(result), factor(), divides ? Operation(divide) : std::multiplies());
    }
  }

  Formula factor() {
    if (consume("-")) return [inner = factor()](Operands& op) { return 0 - inner(op); };
    if (consume("(")) return closed_by(")", sum());
    const std::string name = word();
    if (is_digit(name.front())) {
      const auto number = parse_number<std::int64_t>(name);
      if (!number || rest_.starts_with('.'))
        throw Error("numbers must be whole and fit in 64 bits; write 2.5 * x as 5 * x / 2");
      return [number](Operands&) { return Count(*number); };
    }
    if (consume("(")) return closed_by(")", call(name));
    if (consume("[")) {
      return [name = argument(name), position = closed_by("]", sum())](Operands& op) {
        return item_of(op, name, position(op));
      };
    }
    return [name = argument(name)](Operands& op) {
      if (!op.integer(name)) lack(fmt::format("no integer was recorded for `{}`", name));
      return Count(*op.integer(name));
    };
  }

  Formula call(const std::string& function) {
    if (function == "min" || function == "max") {
      Formula first = closed_by(",", sum());
      return combine(std::move(first), sum(),
                     function == "min" ? Operation(std::ranges::min) : std::ranges::max);
    }
    if (function != "bytes" && function != "itemsize" && function != "numel") {
      throw Error("there is no function \"{}\"; the functions are numel, bytes, itemsize, min and max",
                  function);
    }
    return [function, name = argument(word())](Operands& op) {
      if (function == "itemsize") return Count(size_of(op.tensor(name).dtype));
      return function == "bytes" ? bytes_of(tensors_in(op, name)) : element_count(tensors_in(op, name));
    };
  }

  std::string_view rest_;
  const std::vector<std::string_view>& arguments_;
};

}  // namespace

Formula parse_formula(std::string_view text, const std::vector<std::string_view>& arguments) {
  if (text.size() > longest_formula)
    throw Error("the formula is longer than the limit of {} characters", longest_formula);
  return Parser(text, arguments).whole();
}

}  // namespace kprof
