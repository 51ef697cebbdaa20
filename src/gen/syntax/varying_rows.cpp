#include "gen/syntax/varying_rows.h"

#include <fmt/ranges.h>

#include <bit>
#include <set>

#include "core/text.h"
#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

using Names = std::set<std::string_view>;

// A schedule is chosen for the capacity, and stages have memory for it.
constexpr std::int64_t least_capacity = 256, most_capacity = 16384;
constexpr std::int64_t most_elements = 1 << 26;
constexpr std::int64_t aligning_rows = 16;  // so many keep any tensor's chunks at multiples of 16 bytes

/// Sizes to try the op with: primes that no other size is likely to be.
constexpr std::int64_t first_probe = 1'000'003, second_probe = 1009, inner_probe = 3;

bool mentions(const Syntax& syntax, const Names& names) {
  return (syntax.kind == Syntax::Kind::name && names.contains(syntax.word)) ||
         std::ranges::any_of(syntax.parts, [&](const Syntax& part) { return mentions(part, names); });
}

/// Whether it uses one of `sizes` otherwise than as a size: in arithmetic, or to decide something.
bool computes_with(const Syntax& syntax, const Names& sizes) {
  using enum Syntax::Kind;
  if (sizes.contains(syntax.word) && syntax.kind == name) return true;
  if (syntax.kind == call && syntax.word == "len") return false;
  return std::ranges::any_of(syntax.parts, [&](const Syntax& part) { return computes_with(part, sizes); });
}

/// The same, for a place where a size or a list of them belongs.
bool computes_a_size_with(const Syntax& syntax, const Names& sizes) {
  using enum Syntax::Kind;
  const auto any_part = [&] {
    return std::ranges::any_of(syntax.parts,
                               [&](const Syntax& part) { return computes_a_size_with(part, sizes); });
  };
  if (syntax.kind == name) return false;
  if (syntax.kind == conditional) return computes_with(syntax.parts[1], sizes) || any_part();
  const bool passes_on =
      syntax.kind == list || syntax.kind == axis || (syntax.kind == call && syntax.word == "broadcast");
  return passes_on ? any_part() : computes_with(syntax, sizes);
}

/// A `require` changes no result, so it is only tried.
bool are_mere_sizes(const std::vector<Statement>& statements, Names sizes) {
  for (const Statement& statement : statements) {
    if (statement.keyword == "require") continue;
    const bool names_a_value = statement.keyword == "let" || statement.keyword == "param";
    std::vector<Syntax> places = statement.keyword == "input" ? statement.type.parts : statement.items;
    if (names_a_value) places = {statement.value};
    if (std::ranges::any_of(places,
                            [&](const Syntax& place) { return computes_a_size_with(place, sizes); }) ||
        computes_with(statement.condition, sizes) ||
        (!names_a_value && computes_with(statement.value, sizes)))
      return false;
    if (names_a_value && mentions(statement.value, sizes)) sizes.insert(statement.name);
  }
  return true;
}

/// Marks the tensors that start with `rows`. Returns whether each reads only its own row of the others.
bool mark_rows(Program& program, const Shape& rows) {
  for (Tensor& tensor : program.tensors) {
    tensor.has_rows =
        tensor.shape.size() >= rows.size() && std::equal(rows.begin(), rows.end(), tensor.shape.begin());
    if (std::ranges::count(tensor.shape, rows[0]) != (tensor.has_rows ? 1 : 0)) return false;
    if (tensor.has_rows ? tensor.is_constant() : tensor.role == Role::output) return false;
    if (!tensor.value) continue;

    const Exprs own(tensor.axes.begin(), tensor.axes.begin() + (tensor.has_rows ? std::ssize(rows) : 0));
    if (tensor.has_rows && extent_of(own) != element_count(rows).value()) return false;
    bool is_own_row = true;
    const std::function<Expr(const Expr&)> without_row = [&](const Expr& e) -> Expr {
      if (e->op != Op::load || !program.tensors[e->id].has_rows) return nullptr;
      is_own_row &= tensor.has_rows && std::equal(own.begin(), own.end(), e->operands.begin(), same);
      const auto others = std::span(e->operands).subspan(rows.size());
      return load(e->id, e->type,
                  transformed(others, [&](const Expr& index) { return rewrite(index, without_row); }));
    };
    const Expr rest = rewrite(tensor.value, without_row);
    if (!is_own_row || uses_any(rest, own)) return false;
  }
  return true;
}

std::int64_t capacity_for(const Program& probed, std::int64_t probed_rows, std::int64_t rows) {
  std::int64_t per_row = 1;
  bool is_aligned = true;
  for (const Tensor& tensor : probed.tensors) {
    if (!tensor.has_rows) continue;
    per_row = std::max(per_row, tensor.elements() / probed_rows);
    is_aligned &= tensor.bytes() / probed_rows % aligning_rows == 0;
  }
  const auto wanted = std::bit_ceil<std::uint64_t>(std::clamp(rows, least_capacity, most_capacity));
  const auto fitting =
      std::bit_floor<std::uint64_t>(std::max(most_elements / per_row, is_aligned ? 2 : aligning_rows));
  return static_cast<std::int64_t>(std::min(wanted, fitting));
}

class Prober {
 public:
  Prober(const Source& source, const Source& common, const Assignments& arguments, const Program& program,
         const Tensor& input, std::size_t row_axes)
      : source_(source),
        common_(common),
        arguments_(arguments),
        program_(program),
        input_(input),
        row_axes_(row_axes) {}

  std::optional<Program> varying() const try {
    Shape rows(row_axes_, inner_probe);
    Program probed;
    for (const std::int64_t probe : {first_probe, second_probe}) {
      rows[0] = probe;
      probed = with_rows(rows);
      if (!mark_rows(probed, rows)) return std::nullopt;
    }
    Shape one_axis(row_axes_, 1);
    one_axis[0] = capacity_for(probed, element_count(rows).value(),
                               element_count(Dims(input_.shape).first(row_axes_)).value());
    Program result = with_rows(one_axis);
    for (std::size_t i = 0; i < result.tensors.size(); ++i)
      result.tensors[i].has_rows = probed.tensors[i].has_rows;
    result.capacity = one_axis[0];
    result.row_axes = static_cast<int>(row_axes_);
    return result;
  } catch (const Error&) {
    return std::nullopt;
  }

 private:
  Program with_rows(const Shape& rows) const {
    std::map<std::string, Shape> sizes;
    for (std::size_t i = 0; i < input_.shape.size(); ++i) {
      const std::string& name = input_.size_parameters[i];
      if (i < rows.size() || sizes.contains(name))
        sizes[name].push_back(i < rows.size() ? rows[i] : input_.shape[i]);
    }
    Assignments all(program_.parameters.begin(), program_.parameters.end());
    // One that is left at its default follows the rows, as `other` does in `add`.
    const Assignments unusual = parse_assignments(program_.params);
    std::erase_if(all, [&](const auto& each) {
      return !sizes.contains(each.first) && std::ranges::count(unusual, each) == 0 &&
             std::ranges::count(arguments_, each.first, &Assignments::value_type::first) == 0;
    });
    for (auto& [name, value] : all) {
      if (sizes.contains(name)) value = fmt::to_string(fmt::join(sizes[name], ","));
    }
    return elaborate(source_, common_, all, std::nullopt);
  }

  const Source& source_;
  const Source& common_;
  const Assignments& arguments_;
  const Program& program_;
  const Tensor& input_;
  std::size_t row_axes_;
};

}  // namespace

std::optional<Program> with_varying_rows(const Source& source, const Source& common,
                                         const Assignments& arguments, const Program& program) {
  const std::vector<Statement> statements = parse(source);
  const auto is_open = [&](std::string_view name) {
    return !name.empty() && std::ranges::count(arguments, name, &Assignments::value_type::first) == 0;
  };
  for (const Tensor& input : program.tensors) {
    const std::vector<std::string>& sizes = input.size_parameters;
    for (auto count = std::max<std::ptrdiff_t>(std::ssize(sizes) - 1, 0); count > 0; --count) {
      const Names names(sizes.begin(), sizes.begin() + count);
      if (!std::ranges::all_of(names, is_open) || !are_mere_sizes(statements, names)) continue;
      if (auto varying = Prober(source, common, arguments, program, input, count).varying()) return varying;
    }
  }
  return std::nullopt;
}

}  // namespace kprof::gen
