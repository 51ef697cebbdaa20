#include "gen/emit/cpp_printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "gen/ir/build.h"
#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

int precedence_of(Op op) { return spelling_of(op).precedence; }

std::string literal(const Expr& e) {
  if (e->type == Type::boolean) return e->value != 0 ? "true" : "false";
  if (e->type == Type::u32) return fmt::format("{}U", integer_of(e));
  if (!is_float(e->type)) return e->value == INT32_MIN ? "(-2147483647 - 1)" : std::to_string(integer_of(e));
  const auto single = static_cast<float>(e->value);
  if (std::isnan(single)) return "from_bits(0x7FC00000)";
  if (std::isinf(single)) return single > 0 ? "infinity()" : "-infinity()";
  const std::string digits = fmt::format("{}", single);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

/// The `function(x)` of `1 + function(x)`, or null.
Expr after_one_plus(const Expr& sum, Op function) {
  for (std::size_t i = 0; sum->op == Op::add && i < 2; ++i) {
    if (is_constant(sum->operands[i], 1) && sum->operands[1 - i]->op == function) return sum->operands[1 - i];
  }
  return nullptr;
}

}  // namespace

std::string CppPrinter::value(const Expr& e) {
  Exprs seen;
  repeats_.clear();
  find_repeats(e, seen);
  return print(e, 0);
}

std::string CppPrinter::address(const Expr& load) {
  const std::string start = "t." + lowered_.buffers[load->id].name;
  return is_constant(load->operands[0], 0)
             ? start
             : fmt::format("{} + {}", start, print(load->operands[0], precedence_of(Op::multiply)));
}

void CppPrinter::scoped(const std::function<void()>& work) {
  const std::size_t outer_names = names_.size();
  work();
  names_.resize(outer_names);
}

const std::string* CppPrinter::find(const Expr& e) const {
  const auto found = std::ranges::find_if(names_, [&](const auto& name) { return same(name.first, e); });
  return found == names_.end() ? nullptr : &found->second;
}

bool CppPrinter::touches_memory(const Expr& e) const {
  return !is_bound(e) &&
         (e->op == Op::load || e->op == Op::checked ||
          std::ranges::any_of(e->operands, [&](const Expr& operand) { return touches_memory(operand); }));
}

void CppPrinter::find_repeats(const Expr& e, Exprs& seen) {
  if (e->operands.empty() || is_bound(e)) return;
  if (is_among(seen, e)) return repeats_.push_back(e);
  seen.push_back(e);
  for (const Expr& operand : e->operands) find_repeats(operand, seen);
}

std::string CppPrinter::declare(const Expr& e, const std::string& text) {
  std::string name = new_name();
  code_->line("const {} {} = {};", cpp_type(arithmetic_type(e->type)), name, text);
  bind(e, name);
  return name;
}

std::string CppPrinter::print(const Expr& e, int context) {
  if (const std::string* name = find(e)) return *name;
  return is_among(repeats_, e) ? declare(e, spelled_out(e, 0)) : spelled_out(e, context);
}

std::string CppPrinter::spelled_out(const Expr& e, int context) {
  switch (e->op) {
    case Op::constant:
      return bracketed(std::signbit(e->value) ? precedence_of(Op::multiply) : tightest, context, literal(e));
    case Op::axis: return fmt::format("{}_{}", e->name, e->id);
    case Op::affine:
      return bracketed(precedence_of(Op::add), context,
                       Linear(e).text([&](const Expr& atom) { return print(atom, tightest); }));
    case Op::load:
      return size_of(e->type) == 4 ? fmt::format("load({})", address(e))
                                   : fmt::format("widen(load({}))", address(e));
    case Op::checked:
      return fmt::format("checked({}, {}, {}, t.fault)", print(e->operands[0], 0), extent_of(e), e->id);
    case Op::held: return has_lanes(e) ? e->name + "[lane]" : e->name;
    case Op::lookup:
      return fmt::format(
          "lookup({})",
          fmt::join(transformed(e->operands, [&](const Expr& x) { return print(x, 0); }), ", "));
    case Op::accumulator:
    case Op::reduce: throw std::logic_error("a reduction was left in an expression");
    case Op::cast: return cast(e);
    case Op::select:
    case Op::both:
    case Op::either: return branch(e, context);
    default: return operation(e, context);
  }
}

/// The parts of GELU and SiLU that the runtime has functions for.
std::optional<std::string> CppPrinter::activation(const Expr& e) {
  for (const Op function : {Op::tanh, Op::erf}) {
    if (const Expr call = after_one_plus(e, function))
      return fmt::format("one_plus_{}({})", spelling_of(function).in_language, print(call->operands[0], 0));
  }
  const Expr power = e->op == Op::divide ? after_one_plus(e->operands[1], Op::exp) : nullptr;
  if (!power) return std::nullopt;
  const std::string dividend = print(e->operands[0], 0);
  return fmt::format("over_one_plus({}, {})", dividend, print(power, 0));
}

std::string CppPrinter::operation(const Expr& e, int context) {
  if (const auto call = activation(e)) return *call;
  const auto [in_language, word, precedence] = spelling_of(e->op);
  const Expr& a = e->operands.front();
  const Expr& b = e->operands.back();
  if (e->type == Type::i32 &&
      (e->op == Op::negate || e->op <= Op::multiply)) {  // only unsigned arithmetic wraps
    const std::string left = e->op == Op::negate ? "0" : print(a, 0);
    return fmt::format("int(u32({}) {} u32({}))", left, word, print(b, 0));
  }
  if (e->operands.size() == 1) {
    if (precedence == 0) return fmt::format("{}({})", word, print(a, 0));
    return bracketed(precedence_of(Op::negate), context, fmt::format("{}{}", word, print(a, tightest)));
  }
  const bool is_division = e->op == Op::floor_divide || e->op == Op::modulo;
  const bool is_shift = e->op == Op::shift_left || e->op == Op::shift_right;
  if (precedence == 0 || is_shift || (is_division && (e->type != Type::index || a->range.low < 0))) {
    const std::string left = print(a, 0);
    const std::string_view rounding_down = e->op == Op::modulo ? "modulo" : "floor_divide";
    return fmt::format("{}<{}>({}, {})", is_division ? rounding_down : word, cpp_type(e->type), left,
                       print(b, 0));
  }
  const std::string left = print(a, precedence);
  // In C++ these bind less tightly than comparisons do.
  if (is_on_bits(e->op)) return fmt::format("({} {} {})", left, word, print(b, precedence + 1));
  return bracketed(precedence, context, fmt::format("{} {} {}", left, word, print(b, precedence + 1)));
}

std::string CppPrinter::cast(const Expr& e) {
  const Type from = arithmetic_type(e->operands[0]->type);
  const Type wide = arithmetic_type(e->type);
  std::string text = print(e->operands[0], from == wide && !is_narrow(e->type) ? tightest : 0);
  const std::string_view truncation = wide == Type::u32 ? "to_unsigned" : "to_int";
  if (from != wide)
    text = fmt::format("{}({})", is_float(from) && is_integer(wide) ? truncation : cpp_type(wide), text);
  return is_narrow(e->type) ? fmt::format("widen(narrow<{}>({}))", cpp_type(e->type), text) : text;
}

/// The statements that must run only if the arm is taken, and its value.
std::pair<std::string, std::string> CppPrinter::arm(const Expr& e, int context) {
  if (!touches_memory(e)) return {"", print(e, context)};
  Code statements;
  Code* const outer = std::exchange(code_, &statements);
  std::string text;
  scoped([&] { text = print(e, context); });
  code_ = outer;
  return {statements.take(), text};
}

/// An arm that reads memory, and needs statements for that, turns the expression into an `if`.
std::string CppPrinter::branch(const Expr& e, int context) {
  const int precedence = spelling_of(e->op).precedence;
  const std::string condition = print(e->operands[0], std::max(precedence, 1));
  const std::pair<std::string, std::string> decided{"", e->op == Op::either ? "true" : "false"};
  const auto [before_true, if_true] = e->op == Op::either ? decided : arm(e->operands[1], precedence + 1);
  const auto [before_false, if_false] = e->op == Op::both ? decided : arm(e->operands.back(), precedence + 1);
  if (before_true.empty() && before_false.empty()) {
    if (e->type == Type::index) return fmt::format("Index({} ? {} : {})", condition, if_true, if_false);
    if (e->op == Op::select)
      return bracketed(0, context, fmt::format("{} ? {} : {}", condition, if_true, if_false));
    return bracketed(precedence, context,
                     fmt::format("{} {} {}", condition, spelling_of(e->op).in_cpp,
                                 e->op == Op::both ? if_true : if_false));
  }
  std::string name = new_name();
  code_->line("{} {};", cpp_type(arithmetic_type(e->type)), name);
  code_->line("if ({}) {{\n{}{} = {};", condition, before_true, name, if_true);
  code_->line("}} else {{\n{}{} = {};\n}}", before_false, name, if_false);
  return name;
}

}  // namespace kprof::gen
