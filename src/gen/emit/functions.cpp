#include "gen/emit/functions.h"

#include <algorithm>
#include <numeric>

#include "gen/emit/cpp_printer.h"
#include "gen/ir/build.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"

namespace kprof::gen {
namespace {

/// Writes one function. Its expressions are rewritten to the fewest axes, which it finds from the
/// coordinates.
class Function {
 public:
  Function(Lowered& lowered, Code& code, Coordinates coordinates, Run run, ExprRefs exprs)
      : code_(code),
        printer_(lowered, code),
        coordinates_(std::move(coordinates)),
        run_(run),
        exprs_(std::move(exprs)) {
    for (auto& [name, axes] : coordinates_) {
      merge_contiguous_axes(lowered, axes, exprs_);
      if (name != run.along || axes.empty() || run.width == 1) continue;
      const bool crosses_axes =
          axes.size() > 1 && (!run.starts_aligned || extent_of(axes.back()) % run.width != 0);
      if (crosses_axes) flatten_axes(lowered, axes, exprs_, extent_of(axes));
      first_ = axes.back();
      lane_ = lowered.new_axis("lane", run.width);
      printer_.bind(lane_, "Index(lane)");
      for (Expr* e : exprs_) *e = substitute(*e, {{first_->id, binary(Op::add, first_, lane_)}});
    }
  }

  void open(std::string_view start, std::string_view more_parameters) {
    std::string parameters;
    for (const auto& [name, axes] : coordinates_) parameters += fmt::format(", Index {}", name);
    code_.line("\nstatic INLINE {}const Tensors& t{}{}) {{", start, parameters, more_parameters);
    for (const auto& [name, axes] : coordinates_) {
      for (std::size_t i = 0; i < axes.size(); ++i) {
        if (std::ranges::none_of(exprs_, [&](const Expr* e) { return uses(*e, axes[i]); })) continue;
        const std::int64_t inner = extent_of(std::span(axes).subspan(i + 1));
        code_.line("const Index {} = {}{}{};", printer_.value(axes[i]), name,
                   inner > 1 ? fmt::format(" / {}", inner) : "",
                   i > 0 ? fmt::format(" % {}", extent_of(axes[i])) : "");
      }
    }
  }

  void compute(Expr value, Type type) {
    for (const Expr& accumulator : find_all(value, Op::accumulator)) printer_.bind(accumulator, "sums[lane]");
    const bool is_copy = cpp_type(value->type) == cpp_type(type);
    if (is_copy && load_as_run(value, "values")) return;
    if (is_copy && value->op == Op::load) {
      code_.line("clear(values);");
      return for_each_lane(true, [&] { code_.line("values[lane] = load({});", printer_.address(value)); });
    }

    const bool is_narrow = size_of(type) < 4;
    if (is_narrow && value->op == Op::cast &&
        arithmetic_type(value->operands[0]->type) == arithmetic_type(type))
      value = Expr(value->operands[0]);
    hoist_reads(value);
    if (is_narrow) code_.line("{} results[{}];", cpp_type(arithmetic_type(type)), run_.width);
    const char* target = is_narrow ? "results" : "values";
    if (printer_.touches_memory(value)) code_.line("clear({});", target);
    for_each_lane(printer_.touches_memory(value), [&] {
      const std::string text = printer_.value(value);
      code_.line("{}[lane] = {};", target,
                 run_.ends_in_zeros ? fmt::format("lane < count ? {} : 0", text) : text);
    });
    if (is_narrow) code_.line("narrow_run(values, results);");
  }

  void store(const Expr& place, std::string_view store_run) {
    if (is_contiguous(place))
      return code_.line("{}<{}>({}, values, count);", store_run, alignment_of(place),
                        printer_.address(at_first_lane(place)));
    for_each_lane(true, [&] { code_.line("store({}, values[lane]);", printer_.address(place)); });
  }

  CppPrinter& printer() { return printer_; }

 private:
  bool varies(const Expr& e) const { return (lane_ && uses(e, lane_)) || has_op(e, Op::accumulator); }
  bool is_contiguous(const Expr& read) const {
    return lane_ && stride_along(read->operands[0], lane_) == 1 && !has_op(read, Op::accumulator);
  }
  Expr at_first_lane(const Expr& e) const { return substitute(e, {{lane_->id, index_constant(0)}}); }

  /// In elements. Buffers start at multiples of 16 bytes.
  std::int64_t alignment_of(const Expr& read) const {
    if (!run_.starts_aligned) return 1;
    return std::gcd(Linear(at_first_lane(read->operands[0])).common_divisor(first_), run_.width);
  }

  bool is_run(const Expr& e) const {
    const auto read = plain_read(e);
    return read && is_contiguous(read->load) && !varies(read->inside);
  }

  bool load_as_run(const Expr& e, std::string_view array) {
    if (!is_run(e)) return false;
    const PlainRead read = *plain_read(e);
    const bool is_padded = !is_constant(read.inside);
    if (is_padded) code_.line("clear({});\nif ({}) {{", array, printer_.value(read.inside));
    printer_.scoped([&] {
      code_.line("load_run<{}>({}, {}, count);", alignment_of(read.load), array,
                 printer_.address(at_first_lane(read.load)));
    });
    if (is_padded) code_.line("}}");
    return true;
  }

  /// Reads that every lane makes go before the loop.
  void hoist_reads(const Expr& e) {
    if (printer_.is_bound(e)) return;
    if (is_run(e)) {
      const std::string name = printer_.new_name();
      code_.line("{} {}[{}];", cpp_type(arithmetic_type(e->type)), name, run_.width);
      load_as_run(e, name);
      printer_.bind(e, name + "[lane]");
    } else if (plain_read(e) && !varies(e)) {
      printer_.hoist(e);
    } else if (e->op == Op::select || e->op == Op::both || e->op == Op::either) {
      hoist_reads(e->operands[0]);
    } else {
      for (const Expr& operand : e->operands) hoist_reads(operand);
    }
  }

  void for_each_lane(bool touches_memory, const std::function<void()>& body) {
    code_.line("{} for (int lane = 0; lane < {}; ++lane) {{", touches_memory ? "UNROLL" : "VECTOR",
               run_.width);
    if (touches_memory) code_.line("if (lane >= count) break;");
    body();
    code_.line("}}");
  }

  Code& code_;
  CppPrinter printer_;
  Coordinates coordinates_;
  Run run_;
  ExprRefs exprs_;
  Expr first_;  // the axis that lanes continue
  Expr lane_;
};

/// A part counts as the outermost batch.
Coordinates coordinates_of_results(const Nest& nest) {
  return {{"batch", joined({nest.part, nest.batch})}, {"row", nest.rows}, {"column", nest.columns}};
}

void emit_combine(Lowered& lowered, Code& code, const Nest& nest) {
  const Type type = nest.sum_type();
  const Expr a = make({.op = Op::accumulator, .type = type, .id = 0});
  const Expr b = make({.op = Op::accumulator, .type = type, .id = 1});
  CppPrinter printer(lowered, code);
  printer.bind(a, "a");
  printer.bind(b, "b");
  code.line("\nstatic INLINE Sum identity() {{ return {}; }}",
            printer.value(identity_of(nest.combine, type)));
  code.line("static INLINE Sum combine(Sum a, Sum b) {{ return {}; }}",
            nest.combine == Op::either ? "a | b" : printer.value(binary(nest.combine, a, b)));
}

}  // namespace

Coordinates coordinates_of(const Operand& operand) {
  return {{"batch", operand.batch}, {"row", operand.rows}, {"k", operand.depth}};
}

std::string_view loop_of(const Nest& nest) {
  if (nest.pattern != Pattern::reduction) return pattern_names[static_cast<std::size_t>(nest.pattern)];
  return runs_along_depth(nest) ? "reduction_along_depth" : "reduction_of_runs";
}

void emit_run(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
              Expr value, Type type, std::string_view more_parameters) {
  Function function(lowered, code, std::move(coordinates), run, {&value});
  function.open(fmt::format("void {}({} (&values)[{}], ", name, cpp_type(type), run.width),
                fmt::format(", int count{}", more_parameters));
  function.compute(value, type);
  code.line("}}");
}

void emit_address(Lowered& lowered, Code& code, const Operand& operand) {
  PlainRead read = plain_read(operand.value).value();
  Function inside(lowered, code, coordinates_of(operand), {}, {&read.inside});
  inside.open("bool inside(", "");
  code.line("return {};\n}}", inside.printer().value(read.inside));
  Function address(lowered, code, coordinates_of(operand), {}, {&read.load});
  address.open(fmt::format("const {}* address(", cpp_type(read.load->type)), "");
  code.line("return {};\n}}", address.printer().address(read.load));
}

void emit_prefetch(Lowered& lowered, Code& code, const Nest& nest, Exprs places) {
  const ExprRefs exprs = transformed(places, [](Expr& place) { return &place; });
  Function function(lowered, code, coordinates_of_results(nest), {}, exprs);
  function.open("void prefetch(", "");
  for (const Expr& place : places)
    code.line("__builtin_prefetch({}, 0, 2);", function.printer().address(place));
  code.line("}}");
}

void emit_nest(Lowered& lowered, Code& code, const Nest& nest, int width, int term_width,
               std::string_view store) {
  const Type type = lowered.buffers[nest.buffer].type;
  code.line("using Result = {};", cpp_type(type));
  code.line("static constexpr Index batches = {}, rows = {}, columns = {};", extent_of(nest.batch),
            extent_of(nest.rows), extent_of(nest.columns));
  code.line("static constexpr int width = {};", width);
  if (nest.term) {
    code.line("using Sum = {};", cpp_type(nest.sum_type()));
    code.line("static constexpr Index depth = {}, parts = {}, part_depth = {};", extent_of(nest.depth),
              extent_of(nest.part), nest.part.empty() ? extent_of(nest.depth) : nest.part_depth);
  }
  if (nest.pattern == Pattern::reduction) {
    code.line("static constexpr int term_width = {};", term_width);
    emit_combine(lowered, code, nest);
    emit_run(lowered, code, "terms", {{"row", nest.rows}, {"column", nest.columns}, {"k", nest.depth}},
             {runs_along_depth(nest) ? "k" : "column", term_width, true, false}, nest.term, nest.sum_type());
  }

  const Coordinates results = coordinates_of_results(nest);
  emit_run(lowered, code, "evaluate", results,
           {nest.pattern == Pattern::transpose ? "row" : "column", width, true, false}, nest.value, type,
           nest.term ? fmt::format(", const Sum (&sums)[{}]", width) : "");

  Expr place = load(nest.buffer, type, {nest.offset});
  Function write(lowered, code, results, {"column", width}, {&place});
  write.open(fmt::format("void write(const Result (&values)[{}], ", width), ", int count");
  write.store(place, store);
  code.line("}}");
}

}  // namespace kprof::gen
