#include "gen/emit/function.h"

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
    for (const Expr& sum : find_all(value, Op::accumulator))
      printer_.bind(sum, run_.products == 1 ? "sums[lane]"
                                            : fmt::format("sums[{} * lane + {}]", run_.products, sum->id));
    const bool is_copy = cpp_type(value->type) == cpp_type(type);
    if (is_copy && load_as_run(value, "values")) return;
    if (is_copy && value->op == Op::load) {
      code_.line("clear(values);");
      return for_each_lane(true, [&] { code_.line("values[lane] = load({});", printer_.address(value)); });
    }

    const bool narrows = is_narrow(type);
    if (narrows && value->op == Op::cast &&
        arithmetic_type(value->operands[0]->type) == arithmetic_type(type))
      value = Expr(value->operands[0]);
    hoist_reads(value);
    if (narrows) code_.line("{} results[{}];", cpp_type(arithmetic_type(type)), run_.width);
    const char* target = narrows ? "results" : "values";
    if (printer_.touches_memory(value)) code_.line("clear({});", target);
    for_each_lane(printer_.touches_memory(value), [&] {
      const std::string text = printer_.value(value);
      code_.line("{}[lane] = {};", target,
                 run_.ends_in_zeros ? fmt::format("lane < count ? {} : 0", text) : text);
    });
    if (narrows) code_.line("narrow_run(values, results);");
  }

  void store(const Expr& place, std::string_view store_run) {
    if (is_contiguous(place))
      return code_.line("{}<{}>({}, values, count);", store_run, alignment_of(place),
                        printer_.address(at_first_lane(place)));
    for_each_lane(true, [&] { code_.line("store({}, values[lane]);", printer_.address(place)); });
  }

  CppPrinter& printer() { return printer_; }

 private:
  static bool comes_in_lanes(const Expr& e) {
    return has_op(e, Op::accumulator) || std::ranges::any_of(find_all(e, Op::held), has_lanes);
  }
  bool varies(const Expr& e) const { return (lane_ && uses(e, lane_)) || comes_in_lanes(e); }
  bool is_contiguous(const Expr& read) const {
    return lane_ && stride_along(read->operands[0], lane_) == 1 && !comes_in_lanes(read);
  }
  Expr at_first_lane(const Expr& e) const { return substitute(e, {{lane_->id, index_constant(0)}}); }

  /// In elements. Buffers start at multiples of 16 bytes.
  std::int64_t alignment_of(const Expr& read) const {
    if (!run_.starts_aligned) return 1;
    return std::gcd(Linear(at_first_lane(read->operands[0])).common_divisor(first_), run_.width);
  }

  /// Whether all lanes read neighbours, or zeros, wherever that is.
  bool is_run(const Expr& e) const {
    if (e->op != Op::select) return e->op == Op::load && is_contiguous(e);
    const Expr& otherwise = e->operands[2];
    return !varies(e->operands[0]) && is_run(e->operands[1]) &&
           (same(otherwise, constant(0, e->type)) || is_run(otherwise));
  }

  bool load_as_run(const Expr& e, std::string_view array) {
    if (!is_run(e)) return false;
    const auto read = plain_read(e);
    const Expr condition = read ? read->inside : e->operands[0];
    if (read && !is_constant(condition)) code_.line("clear({});", array);
    if (!is_constant(condition)) code_.line("if ({}) {{", printer_.value(condition));
    printer_.scoped([&] {
      if (!read) return static_cast<void>(load_as_run(e->operands[1], array));
      code_.line("load_run<{}>({}, {}, count);", alignment_of(read->load), array,
                 printer_.address(at_first_lane(read->load)));
    });
    if (!read) {
      code_.line("}} else {{");
      printer_.scoped([&] {
        if (!load_as_run(e->operands[2], array)) code_.line("clear({});", array);
      });
    }
    if (!is_constant(condition)) code_.line("}}");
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

}  // namespace

void emit_run(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
              Expr value, Type type, std::string_view more_parameters) {
  Function function(lowered, code, std::move(coordinates), run, {&value});
  function.open(fmt::format("void {}({} (&values)[{}], ", name, cpp_type(type), run.width),
                fmt::format(", int count{}", more_parameters));
  function.compute(value, type);
  code.line("}}");
}

void emit_value(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Expr value,
                std::string_view more_parameters) {
  Function function(lowered, code, std::move(coordinates), {}, {&value});
  function.open(fmt::format("{} {}(", cpp_type(arithmetic_type(value->type)), name), more_parameters);
  for (const Expr& sum : find_all(value, Op::accumulator)) function.printer().bind(sum, "sum");
  code.line("return {};\n}}", function.printer().value(value));
}

void emit_pointer(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Expr load) {
  Function function(lowered, code, std::move(coordinates), {}, {&load});
  function.open(fmt::format("const {}* {}(", cpp_type(load->type), name), "");
  code.line("return {};\n}}", function.printer().address(load));
}

void emit_write(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
                int buffer, const Expr& offset, std::string_view store_run) {
  Expr place = load(buffer, lowered.buffers[buffer].type, {offset});
  Function function(lowered, code, std::move(coordinates), run, {&place});
  function.open(fmt::format("void {}(const {} (&values)[{}], ", name, cpp_type(place->type), run.width),
                ", int count");
  function.store(place, store_run);
  code.line("}}");
}

void emit_stores(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates,
                 std::vector<Store> stores, std::string_view more_parameters) {
  ExprRefs exprs;
  for (Store& store : stores) exprs.insert(exprs.end(), {&store.value, &store.offset});
  Function function(lowered, code, std::move(coordinates), {}, exprs);
  function.open(fmt::format("void {}(", name), more_parameters);
  for (const Store& store : stores) {
    const Type type = lowered.buffers[store.buffer].type;
    const std::string value = function.printer().value(store.value);
    code.line("store({}, narrow<{}>({}));",
              function.printer().address(load(store.buffer, type, {store.offset})), cpp_type(type), value);
  }
  code.line("}}");
}

void emit_prefetch(Lowered& lowered, Code& code, Coordinates coordinates, Exprs loads) {
  Function function(lowered, code, std::move(coordinates), {},
                    transformed(loads, [](Expr& each) { return &each; }));
  function.open("void prefetch(", "");
  for (const Expr& each : loads) code.line("__builtin_prefetch({}, 0, 2);", function.printer().address(each));
  code.line("}}");
}

void emit_combine(const Lowered& lowered, Code& code, Op combine, Type type) {
  const Expr a = held("a", type, false);
  const Expr b = held("b", type, false);
  CppPrinter printer(lowered, code);
  code.line("using Sum = {};", cpp_type(type));
  code.line("static INLINE Sum identity() {{ return {}; }}", printer.value(identity_of(combine, type)));
  code.line("static INLINE Sum combine(Sum a, Sum b) {{ return {}; }}",
            combine == Op::either ? "a | b" : printer.value(binary(combine, a, b)));
}

}  // namespace kprof::gen
