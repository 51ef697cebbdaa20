#include "gen/lower/nest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/ir/build.h"
#include "gen/ir/program.h"

namespace kprof::gen {

Expr Lowered::new_axis(const std::string& name, std::int64_t extent) {
  return axis(name, axis_count++, extent);
}

int Lowered::add_scratch(const std::string& name, Type type, std::int64_t elements) {
  buffers.push_back({fmt::format("{}_{}", name, buffers.size()), Buffer::Use::scratch, type, elements});
  return static_cast<int>(buffers.size()) - 1;
}

std::string to_text(const Lowered& lowered) {
  const std::vector<std::string> names = transformed(lowered.buffers, &Buffer::name);
  std::string text;
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += fmt::format("  {:<8}{}\n", label, content);
  };
  const auto range = [](const Expr& e) { return fmt::format("{} in {}", to_text(e, {}), extent_of(e)); };
  const auto group = [&](std::string_view label, const Exprs& axes) {
    line(label, fmt::to_string(fmt::join(transformed(axes, range), ", ")));
  };
  for (const Nest& nest : lowered.nests) {
    text += fmt::format("{} {}\n", pattern_names[static_cast<std::size_t>(nest.pattern)], nest.name);
    group("part", nest.part);
    group("batch", nest.batch);
    group("rows", nest.rows);
    group("columns", nest.columns);
    group("depth", nest.depth);
    if (nest.pattern == Pattern::reduction) line("term", to_text(nest.term, names));
    if (nest.pattern == Pattern::contraction) {
      line("a", to_text(nest.a.value, names));
      line("b", to_text(nest.b.value, names));
    }
    line("store", fmt::format("{}[{}] = {}", names[nest.buffer], to_text(nest.offset, names),
                              to_text(nest.value, names)));
  }
  return text;
}

}  // namespace kprof::gen
