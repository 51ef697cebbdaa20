#include "gen/ir/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

std::string range_text(const Expr& axis, std::int64_t origin) {
  if (is_constant(axis)) return std::to_string(origin);
  return fmt::format("{}{} in {}", origin == 0 ? "" : fmt::format("{} + ", origin), to_text(axis, {}),
                     extent_of(axis));
}

std::string reduction_text(const Expr& e, const std::string& term) {
  const auto axes = transformed(axes_of(e), [](const Expr& axis) { return range_text(axis, 0); });
  const std::string_view word = e->combine == Op::add ? "sum" : spelling_of(e->combine).in_language;
  return fmt::format("{}({} for {})", e->combine == Op::either ? "any" : word, term, fmt::join(axes, ", "));
}

}  // namespace

Exprs Tensor::place() const {
  Exprs indices = axes;
  for (std::size_t i = 0; i < axes.size(); ++i) indices[i] = Linear(axes[i]).add(Linear(origin[i])).expr();
  return indices;
}

std::string Guard::failure(std::int64_t index) const {
  return fmt::format("index {} is out of range for axis {} of {}, which has size {}", index, dimension,
                     tensor, extent);
}

std::vector<int> Program::ids_of(Role role) const {
  std::vector<int> ids;
  for (int id = 0; id < std::ssize(tensors); ++id) {
    if (tensors[id].role == role) ids.push_back(id);
  }
  return ids;
}

std::string shape_text(Dims shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string to_text(const Expr& e, const std::vector<std::string>& tensors, int context) {
  const auto [word, in_cpp, precedence] = spelling_of(e->op);
  const auto whole = [&](const Expr& operand) { return to_text(operand, tensors); };
  const auto atom = [&](const Expr& x) { return to_text(x, tensors, spelling_of(Op::negate).precedence); };
  const auto part = [&](std::size_t i, int within = 0) { return to_text(e->operands[i], tensors, within); };
  switch (e->op) {
    case Op::constant:
      return is_float(e->type) ? fmt::format("{:#}", e->value) : std::to_string(integer_of(e));
    case Op::axis: return fmt::format("{}_{}", e->name, e->id);
    case Op::affine: return bracketed(spelling_of(Op::add).precedence, context, Linear(e).text(atom));
    case Op::load:
      return fmt::format("{}[{}]", tensors[e->id], fmt::join(transformed(e->operands, whole), ", "));
    case Op::checked: return fmt::format("checked({}, {})", part(0), extent_of(e));
    case Op::accumulator: return e->id == 0 ? "accumulator" : fmt::format("accumulator{}", e->id);
    case Op::held: return e->name;
    case Op::lookup:
      return fmt::format("[{}][{}]", fmt::join(transformed(std::span(e->operands).subspan(1), whole), ", "),
                         part(0));
    case Op::reduce: return reduction_text(e, part(0));
    case Op::cast: return fmt::format("{}({})", name_of(e->type), part(0));
    case Op::select:
      return bracketed(0, context, fmt::format("{} if {} else {}", part(1, 1), part(0, 1), part(2)));
    default:
      if (precedence == 0)
        return fmt::format("{}({})", word, fmt::join(transformed(e->operands, whole), ", "));
      if (e->operands.size() == 1)
        return bracketed(precedence, context, std::string(word) + part(0, precedence));
      return bracketed(precedence, context,
                       fmt::format("{} {} {}", part(0, precedence), word, part(1, precedence + 1)));
  }
}

std::string to_text(const Program& program) {
  std::vector<std::string> names;
  std::string text = fmt::format("op {}\n", program.name);
  for (const Tensor& tensor : program.tensors) {
    const bool is_update = tensor.alias >= 0 && program.tensors[tensor.alias].name == tensor.name;
    names.push_back(is_update ? tensor.name + "'" : tensor.name);
    text += fmt::format("{} {}: {}{}", std::array{"input", "stage", "output"}[static_cast<int>(tensor.role)],
                        names.back(), name_of(tensor.type), shape_text(tensor.shape));
    for (const auto& [key, value] : tensor.attributes)
      text += value.empty() ? fmt::format(" @{}", key) : fmt::format(" @{}({})", key, value);
    if (tensor.alias >= 0) text += fmt::format(", in the memory of {}", names[tensor.alias]);
    text += '\n';
    if (!tensor.value) continue;
    std::vector<std::string> ranges;
    for (std::size_t i = 0; i < tensor.axes.size(); ++i) {
      ranges.push_back(range_text(tensor.axes[i], tensor.origin[i]));
      if (!is_constant(tensor.axes[i]) && program.tile_hints.contains(tensor.axes[i]->id))
        ranges.back() += fmt::format(" tile {}", program.tile_hints.at(tensor.axes[i]->id));
    }
    text += fmt::format("  [{}] = {}\n", fmt::join(ranges, ", "), to_text(tensor.value, names));
  }
  return text;
}

}  // namespace kprof::gen
