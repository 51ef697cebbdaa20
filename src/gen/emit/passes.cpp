#include "gen/emit/passes.h"

#include "gen/emit/cpp_printer.h"
#include "gen/emit/functions.h"
#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

constexpr std::string_view row_parameters = ", const Scalars& scalars, const Kept& kept";

/// A pass that first computes some values, which it and later passes read as `kept[slot]`.
struct KeepingPass : Pass {
  std::vector<std::pair<int, Expr>> keeps;

  /// What it computes for each column.
  Expr& body() { return term ? term : value; }
};

/// Whether computing `root` computes `part`, whatever the conditions.
bool always_computes(const Expr& root, const Expr& part) {
  if (same(root, part)) return true;
  const bool has_arms = root->op == Op::select || root->op == Op::both || root->op == Op::either;
  return std::any_of(root->operands.begin(), has_arms ? root->operands.begin() + 1 : root->operands.end(),
                     [&](const Expr& operand) { return always_computes(operand, part); });
}

bool is_costly(const Expr& e, const Exprs& columns) {
  return uses_any(e, columns) &&
         (is_real_function(e->op) || e->op == Op::divide ||
          std::ranges::any_of(e->operands, [&](const Expr& x) { return is_costly(x, columns); }));
}

/// Finds what passes have in common, from the last pass back, so that a kept value can use earlier ones.
class Keeper {
 public:
  Keeper(const Nest& nest, Keeps keeps) : keeps_(keeps) {
    for (const Pass& pass : nest.passes) passes.push_back({pass});
    for (std::size_t i = passes.size(); i-- > 0 && keeps != Keeps::nothing;) {
      if (passes[i].columns.empty()) continue;
      for (auto& [slot, value] : passes[i].keeps) value = with_kept(value, i);
      passes[i].body() = with_kept(passes[i].body(), i);
    }
    for (KeepingPass& pass : passes) {
      for (const auto& [slot, value] : pass.keeps)
        pass.body() = replaced(pass.body(), value, kept(slot, value));
    }
  }

  std::vector<KeepingPass> passes;
  int count = 0;

 private:
  static Expr kept(int slot, const Expr& value) {
    return held(fmt::format("kept[{}]", slot), value->type, true);
  }

  Expr with_kept(const Expr& root, std::size_t reader) {
    const Exprs& columns = passes[reader].columns;
    return rewrite(root, [&](const Expr& e) -> Expr {
      const bool is_worth_it =
          keeps_ == Keeps::loads_too ? has_op(e, Op::load) && uses_any(e, columns) : is_costly(e, columns);
      if (!is_float(e->type) || !is_worth_it) return nullptr;
      for (std::size_t i = 0; i < reader; ++i) {
        KeepingPass& source = passes[i];
        if (source.columns != columns || !always_computes(source.body(), e) || is_overwritten(e, i, reader))
          continue;
        auto known =
            std::ranges::find_if(source.keeps, [&](const auto& keep) { return same(keep.second, e); });
        if (known == source.keeps.end()) known = source.keeps.emplace(known, count++, e);
        return kept(known->first, e);
      }
      return nullptr;
    });
  }

  bool is_overwritten(const Expr& e, std::size_t first, std::size_t end) const {
    const auto between = std::span(passes).subspan(first, end - first);
    return std::ranges::any_of(find_all(e, Op::load), [&](const Expr& read) {
      return std::ranges::count(between, read->id, &Pass::buffer) > 0;
    });
  }

  Keeps keeps_;
};

void emit_step(Lowered& lowered, Code& code, const Exprs& rows, const KeepingPass& pass, int width,
               std::string_view store_run) {
  const Coordinates coordinates{{"row", rows}, {"k", pass.columns}};
  const Run run{"k", width, true, false};
  const Type type = pass.term ? Nest::sum_type_of(pass.term) : lowered.buffers[pass.buffer].type;
  for (const auto& [slot, value] : pass.keeps)
    emit_run(lowered, code, fmt::format("keep{}", slot), coordinates, run, value, Type::f32, row_parameters);
  emit_run(lowered, code, "evaluate", coordinates, run, pass.term ? pass.term : pass.value, type,
           row_parameters);
  if (!pass.term) emit_write(lowered, code, "write", coordinates, run, pass.buffer, pass.offset, store_run);

  code.line(
      "\nstatic INLINE void step({}const Tensors& t, Index row, Index k, int count, const Scalars& scalars, "
      "Kept& kept) {{",
      pass.term ? "Sum (&sums)[width], " : "");
  for (const auto& [slot, value] : pass.keeps)
    code.line("keep{0}(kept[{0}], t, row, k, count, scalars, kept);", slot);
  code.line("{} values[width];\nevaluate(values, t, row, k, count, scalars, kept);", cpp_type(type));
  code.add(pass.term ? "combine_run<Self>(sums, values, count);\n}" : "write(values, t, row, k, count);\n}");
}

void emit_scalar(Lowered& lowered, Code& code, const Exprs& rows, const Pass& pass) {
  const std::string_view sum = pass.term ? ", Sum sum" : "";
  emit_value(lowered, code, "scalar", {{"row", rows}}, pass.value,
             fmt::format(", const Scalars& scalars{}", sum));
  code.line("static INLINE void finish(Scalars& scalars, const Tensors& t, Index row{}) {{", sum);
  code.line("{} = scalar(t, row, scalars{});\n}}", pass.scalar_name(), pass.term ? ", sum" : "");
  std::vector<Store> stores;
  if (pass.buffer >= 0)
    stores.push_back(
        {pass.name, held(pass.scalar_name(), pass.value->type, false), pass.buffer, pass.offset});
  emit_stores(lowered, code, "write", {{"row", rows}}, stores, ", const Scalars& scalars");
}

}  // namespace

int kept_count(const Nest& nest, Keeps keeps) { return Keeper(nest, keeps).count; }

void emit_passes(Lowered& lowered, Code& code, const Nest& nest, int width, Keeps keeps,
                 std::string_view store_run) {
  const Keeper keeper(nest, keeps);
  emit_extents(lowered, code, nest);
  code.line("static constexpr int width = {};\nstatic constexpr Index longest = {};", width,
            nest.row_length());
  code.line("using Kept = float[{}][width];\nstruct Scalars {{", std::max(keeper.count, 1));
  for (const Pass& pass : nest.passes) {
    if (pass.gives_scalar())
      code.line("{} {}_value;", cpp_type(arithmetic_type(pass.value->type)), pass.name);
  }
  code.line("}};");

  std::string walks;
  for (std::size_t number = 0; number < keeper.passes.size(); ++number) {
    const KeepingPass& pass = keeper.passes[number];
    code.line("\n/// {1}\nstruct Pass{0} {{\nusing Self = Pass{0};", number, pass.name);
    code.line(
        "static constexpr int number = {};\nstatic constexpr Index length = {};\nstatic constexpr bool "
        "reduces = {};",
        number, pass.columns.empty() ? 0 : extent_of(pass.columns), pass.term != nullptr);
    if (pass.term) emit_combine(lowered, code, pass.combine, Nest::sum_type_of(pass.term));
    if (!pass.columns.empty()) emit_step(lowered, code, nest.rows, pass, width, store_run);
    if (pass.gives_scalar()) emit_scalar(lowered, code, nest.rows, pass);
    code.line("}};");
    walks += fmt::format("row.template walk<Pass{}>();\n", number);
  }
  code.line("\ntemplate <class Row>\nstatic INLINE void passes(Row& row) {{\n{}}}", walks);
}

}  // namespace kprof::gen
