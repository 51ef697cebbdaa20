#include "gen/emit/functions.h"

#include "gen/emit/cpp_printer.h"
#include "gen/ir/build.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

constexpr std::string_view softmax_parameters = ", float most, float total";

/// `evaluate` passes the sums on, and `write` finishes them as the section that they are in.
void emit_sections(Lowered& lowered, Code& code, const Nest& nest, int width, std::string_view store) {
  const std::string sums = fmt::format(", const Sum (&sums)[{}]", width);
  Coordinates results = coordinates_of_results(nest);
  emit_run(lowered, code, "evaluate", results, {"column", width, true, false}, accumulator(nest.sum_type()),
           nest.sum_type(), sums);
  std::string finishes;
  for (const Section& section : nest.sections) {
    const Type type = lowered.buffers[section.buffer].type;
    results.back().axes = section.columns;
    code.line("\nstruct Section{} {{\nusing Result = {};", section.first, cpp_type(type));
    code.line("static constexpr int width = {}, products = 1;", width);
    code.line("static constexpr Index first = {}, columns = {};", section.first, extent_of(section.columns));
    emit_run(lowered, code, "evaluate", results, {"column", width, true, false}, section.value, type, sums);
    emit_write(lowered, code, "write", results, {"column", width}, section.buffer, section.offset, store);
    code.line("}};");
    finishes += fmt::format("finish_section<Section{}>(t, row, column, sums);\n", section.first);
  }
  code.line(
      "\nstatic INLINE void write(const Sum (&sums)[width], const Tensors& t, Index, Index row, Index "
      "column, int) {{");
  code.line("{}}}", finishes);
}

}  // namespace

Coordinates coordinates_of(const Operand& operand) {
  return {{"batch", operand.batch}, {"row", operand.rows}, {"k", operand.depth}};
}

Coordinates coordinates_of_results(const Nest& nest) {
  return {{"batch", joined({nest.part, nest.batch})}, {"row", nest.rows}, {"column", result_columns(nest)}};
}

std::string_view loop_of(const Nest& nest) {
  if (nest.pattern != Pattern::reduction) return pattern_names[static_cast<std::size_t>(nest.pattern)];
  return runs_along_depth(nest) ? "reduction_along_depth" : "reduction_of_runs";
}

void emit_address(Lowered& lowered, Code& code, const Operand& operand) {
  const PlainRead read = plain_read(operand.value).value();
  emit_value(lowered, code, "inside", coordinates_of(operand), read.inside);
  emit_pointer(lowered, code, "address", coordinates_of(operand), read.load);
}

void emit_count(const Lowered& lowered, Code& code, std::string_view name, const Exprs& group) {
  code.line("static INLINE Index {}(const Tensors& t) {{ return {}{}; }}", name,
            lowered.varies(group) ? "t.rows * " : "",
            extent_of(group) / (lowered.varies(group) ? lowered.capacity : 1));
}

void emit_extents(const Lowered& lowered, Code& code, const Nest& nest) {
  code.line("static constexpr Index batches = {}, rows = {}, columns = {};", extent_of(nest.batch),
            extent_of(nest.rows), extent_of(nest.columns));
  code.line("static constexpr bool rows_vary = {};", lowered.varies(nest.rows));
  emit_count(lowered, code, "batch_count", nest.batch);
  emit_count(lowered, code, "row_count", nest.rows);
}

void emit_nest(Lowered& lowered, Code& code, const Nest& nest, int width, int term_width,
               std::string_view store) {
  const Type type = nest.sections.empty() ? lowered.buffers[nest.buffer].type : nest.sum_type();
  code.line("using Result = {};", cpp_type(type));
  emit_extents(lowered, code, nest);
  code.line("static constexpr int width = {}, products = {};", width, nest.products);
  std::string sums;
  if (nest.term) {
    code.line("static constexpr Index depth = {}, parts = {}, part_depth = {};", extent_of(nest.depth),
              extent_of(nest.part), nest.part.empty() ? extent_of(nest.depth) : nest.part_depth);
    emit_combine(lowered, code, nest.combine, nest.sum_type());
    sums = fmt::format(", const Sum (&sums)[{}]{}", width,
                       nest.pattern == Pattern::attention ? softmax_parameters : "");
  }
  if (nest.pattern == Pattern::reduction) {
    code.line("static constexpr int term_width = {};", term_width);
    emit_run(lowered, code, "terms", {{"row", nest.rows}, {"column", nest.columns}, {"k", nest.depth}},
             {runs_along_depth(nest) ? "k" : "column", term_width, true, false}, nest.term, nest.sum_type());
  }

  if (!nest.sections.empty()) return emit_sections(lowered, code, nest, width, store);
  const Coordinates results = coordinates_of_results(nest);
  const int results_width = width / nest.products;
  emit_run(lowered, code, "evaluate", results,
           {nest.pattern == Pattern::transpose ? "row" : "column", results_width, true, false, nest.products},
           nest.value, type, sums);
  emit_write(lowered, code, "write", results, {"column", results_width}, nest.buffer, nest.offset, store);
}

void emit_attention(Lowered& lowered, Code& code, const Nest& nest, Run scores) {
  const Attention& attention = nest.attention;
  const Coordinates row{{"batch", nest.batch}, {"row", nest.rows}};
  code.line("\nstatic constexpr Index head = {};", extent_of(attention.q.depth));
  emit_value(lowered, code, "first_key", row, attention.first_key);
  emit_value(lowered, code, "end_key", row, attention.end_key);
  emit_run(lowered, code, "score", {row[0], row[1], {"key", nest.depth}}, scores, attention.score, Type::f32,
           fmt::format(", const float (&sums)[{}]", scores.width));
  emit_stores(lowered, code, "write_statistics", {{"batch", joined({nest.part, nest.batch})}, row[1]},
              attention.statistics, softmax_parameters);
}

void emit_decoding(Lowered& lowered, Code& code, const LowBit& weights, int width) {
  code.line("\nstatic constexpr int bits = {}, group = {};", weights.bits, weights.group);
  code.line("static constexpr bool is_signed = {}, has_levels = {};", weights.is_signed,
            weights.level != nullptr);
  code.line("struct Groups {{");
  for (std::size_t i = 0; i < weights.group_values.size(); ++i)
    code.line("{} value{}[{}];", cpp_type(arithmetic_type(weights.group_values[i]->type)), i, width);
  code.line("}};");
  if (weights.level) {
    emit_value(lowered, code, "level", {},
               replaced(weights.level, LowBit::held_code(), held("code", Type::i32, false)), ", int code");
  }
  emit_run(lowered, code, "decode", {}, {"", width, true, false}, cast(weights.weight, Type::f32), Type::f32,
           fmt::format(", const int (&codes)[{0}], const float (&levels)[{0}], const Groups& groups", width));
}

}  // namespace kprof::gen
