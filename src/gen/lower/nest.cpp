#include "gen/lower/nest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/ir/build.h"
#include "gen/ir/program.h"

namespace kprof::gen {
namespace {

template <typename AnyNest>
auto places_of_exprs(AnyNest& nest) {
  auto& attention = nest.attention;
  std::vector places{&nest.term,       &nest.a.value,        &nest.b.value,      &nest.value,
                     &nest.offset,     &attention.q.value,   &attention.k.value, &attention.v.value,
                     &attention.score, &attention.first_key, &attention.end_key};
  for (auto& pass : nest.passes) places.insert(places.end(), {&pass.term, &pass.value, &pass.offset});
  for (auto& section : nest.sections) places.insert(places.end(), {&section.value, &section.offset});
  for (auto& store : attention.statistics) places.insert(places.end(), {&store.value, &store.offset});
  if (auto& weights = nest.low_bit) {
    places.insert(places.end(), {&weights->code, &weights->level, &weights->weight, &weights->scale});
    for (auto& value : weights->group_values) places.push_back(&value);
  }
  std::erase_if(places, [](const Expr* place) { return !*place; });
  return places;
}

class Listing {
 public:
  explicit Listing(const Lowered& lowered) : names_(transformed(lowered.buffers, &Buffer::name)) {}

  std::string of(const Nest& nest) {
    text_ = fmt::format("{} {}{}\n", pattern_names[static_cast<std::size_t>(nest.pattern)], nest.name,
                        nest.prepares ? ", prepared once" : "");
    group("part", nest.part);
    group("batch", nest.batch);
    group("rows", nest.rows);
    group("columns", nest.columns);
    group("depth", nest.depth);
    if (nest.pattern == Pattern::reduction) value("term", nest.term);
    value("a", nest.a.value);
    value("b", nest.b.value);
    if (nest.low_bit) low_bit(*nest.low_bit);
    for (const Pass& each : nest.passes) pass(each);
    attention(nest.attention);
    if (nest.value) store({nest.name, nest.value, nest.buffer, nest.offset});
    for (const Section& section : nest.sections) {
      group(fmt::format("at {}", section.first), section.columns);
      store(section);
    }
    return text_;
  }

 private:
  void line(std::string_view label, const std::string& content) {
    if (!content.empty()) text_ += fmt::format("  {:<8}{}\n", label, content);
  }
  void value(std::string_view label, const Expr& e) { line(label, e ? to_text(e, names_) : ""); }
  void group(std::string_view label, const Exprs& axes) {
    const auto range = [](const Expr& e) { return fmt::format("{} in {}", to_text(e, {}), extent_of(e)); };
    line(label, fmt::to_string(fmt::join(transformed(axes, range), ", ")));
  }
  void store(const Store& store) {
    line("store", fmt::format("{}[{}] = {}", names_[store.buffer], to_text(store.offset, names_),
                              to_text(store.value, names_)));
  }
  void pass(const Pass& pass) {
    group("pass", pass.columns);
    value("term", pass.term);
    if (pass.gives_scalar())
      line("hold", fmt::format("{} = {}", pass.scalar_name(), to_text(pass.value, names_)));
    if (pass.buffer >= 0) store(pass);
  }
  void low_bit(const LowBit& weights) {
    value("code", weights.code);
    value("level", weights.level);
    for (const Expr& each : weights.group_values) value("group", each);
    value("weight", weights.weight);
    value("scale", weights.scale);
  }
  void attention(const Attention& attention) {
    value("q", attention.q.value);
    value("k", attention.k.value);
    value("v", attention.v.value);
    value("score", attention.score);
    value("first", attention.first_key);
    value("end", attention.end_key);
    for (const Store& each : attention.statistics) store(each);
  }

  std::vector<std::string> names_;
  std::string text_;
};

}  // namespace

std::int64_t Nest::row_length() const {
  std::int64_t length = 0;
  for (const Pass& pass : passes) length = std::max(length, extent_of(pass.columns));
  return length;
}

double Nest::work() const {
  std::int64_t per_row = extent_of(columns);
  if (pattern == Pattern::attention) per_row += extent_of(attention.q.depth);
  for (const Pass& pass : passes) per_row += extent_of(pass.columns);
  return static_cast<double>(extent_of(batch) * extent_of(rows)) * static_cast<double>(per_row) *
         static_cast<double>(extent_of(depth));
}

ExprRefs exprs_of(Nest& nest) { return places_of_exprs(nest); }

Exprs exprs_of(const Nest& nest) {
  return transformed(places_of_exprs(nest), [](const Expr* place) { return *place; });
}

Expr Lowered::new_axis(const std::string& name, std::int64_t extent) {
  return axis(name, axis_count++, extent);
}

int Lowered::add_scratch(const std::string& name, Type type, std::int64_t elements) {
  buffers.push_back({fmt::format("{}_{}", name, buffers.size()), Buffer::Use::scratch, type, elements});
  return static_cast<int>(buffers.size()) - 1;
}

bool Lowered::is_constant(const Expr& value) const {
  return !has_op(value, Op::checked) && std::ranges::all_of(find_all(value, Op::load), [&](const Expr& read) {
    return buffers[read->id].is_constant;
  });
}

std::string to_text(const Lowered& lowered) {
  std::string text;
  for (const std::string& note : lowered.notes) text += fmt::format("# {}\n", note);
  for (const Nest& nest : lowered.nests) text += Listing(lowered).of(nest);
  return text;
}

}  // namespace kprof::gen
