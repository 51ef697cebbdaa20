#include "gen/ir/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/ir/linear.h"

namespace kprof::gen {
namespace {

class Printer {
 public:
  explicit Printer(const std::vector<std::string>& tensors) : tensors_(tensors) {}

  /// In brackets, if it binds less tightly than `context`.
  std::string print(const Expr& e, int context = 0) const {
    const auto [word, in_cpp, precedence] = spelling_of(e->op);
    const Exprs& parts = e->operands;
    const auto bracketed = [&](int own, const std::string& text) {
      return own < context ? "(" + text + ")" : text;
    };
    switch (e->op) {
      case Op::constant:
        return is_float(e->type) ? fmt::format("{:#}", e->value) : std::to_string(integer_of(e));
      case Op::axis: return fmt::format("{}_{}", e->name, e->id);
      case Op::affine: return bracketed(spelling_of(Op::add).precedence, sum(e));
      case Op::load: return fmt::format("{}[{}]", tensors_[e->id], list(parts));
      case Op::checked: return fmt::format("checked({}, {})", print(parts[0]), extent_of(e));
      case Op::accumulator: return "accumulator";
      case Op::reduce: return reduction(e);
      case Op::cast: return fmt::format("{}({})", name_of(e->type), print(parts[0]));
      case Op::select:
        return bracketed(
            0, fmt::format("{} if {} else {}", print(parts[1], 1), print(parts[0], 1), print(parts[2])));
      default:
        if (precedence == 0) return fmt::format("{}({})", word, list(parts));
        if (parts.size() == 1)
          return bracketed(precedence, fmt::format("{}{}", word, print(parts[0], precedence)));
        return bracketed(precedence, fmt::format("{} {} {}", print(parts[0], precedence), word,
                                                 print(parts[1], precedence + 1)));
    }
  }

  std::string range(const Expr& axis, std::int64_t origin) const {
    if (is_constant(axis)) return std::to_string(origin);
    return fmt::format("{}{} in {}", origin == 0 ? "" : fmt::format("{} + ", origin), print(axis),
                       extent_of(axis));
  }

 private:
  std::string list(const Exprs& items) const {
    std::string text;
    for (const Expr& item : items) text += (text.empty() ? "" : ", ") + print(item);
    return text;
  }

  std::string sum(const Expr& e) const {
    return Linear(e).text([&](const Expr& atom) { return print(atom, spelling_of(Op::negate).precedence); });
  }

  std::string reduction(const Expr& e) const {
    std::string axes;
    for (const Expr& axis : axes_of(e)) axes += (axes.empty() ? "" : ", ") + range(axis, 0);
    const std::string_view word = e->combine == Op::add ? "sum" : spelling_of(e->combine).in_language;
    return fmt::format("{}({} for {})", e->combine == Op::either ? "any" : word, print(e->operands[0]), axes);
  }

  const std::vector<std::string>& tensors_;
};

}  // namespace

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

std::string to_text(const Expr& e, const std::vector<std::string>& tensors) {
  return Printer(tensors).print(e);
}

std::string to_text(const Program& program) {
  std::vector<std::string> names;
  std::string text = fmt::format("op {}\n", program.name);
  const Printer printer(names);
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
      ranges.push_back(printer.range(tensor.axes[i], tensor.origin[i]));
      if (!is_constant(tensor.axes[i]) && program.tile_hints.contains(tensor.axes[i]->id))
        ranges.back() += fmt::format(" tile {}", program.tile_hints.at(tensor.axes[i]->id));
    }
    text += fmt::format("  [{}] = {}\n", fmt::join(ranges, ", "), printer.print(tensor.value));
  }
  return text;
}

}  // namespace kprof::gen
