#include "parsers/kineto/python_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "core/python_source.h"
#include "core/text.h"
#include "trace/span_index.h"

namespace kprof {

std::optional<std::string_view> module_called(std::string_view event_name) {
  return consume_prefix(event_name, "nn.Module: ") ? std::optional(event_name) : std::nullopt;
}

bool is_user_function(std::string_view event_name) {
  if (event_name.starts_with('<') || event_name.starts_with("torch/")) return false;  // nearly all, quickly
  const std::size_t end = event_name.find(".py(");
  return end != std::string_view::npos && is_user_source(event_name.substr(0, end + 3));
}

std::string source_of_function(std::string_view event_name) {
  const std::size_t open = event_name.find(".py(") + 3;
  const std::string_view line = event_name.substr(open + 1);
  return fmt::format("{}:{}", event_name.substr(0, open), line.substr(0, line.find(')')));
}

// The profiler numbers each instance once. Checkpointing calls a module again without its parents, and that
// call gets the path of the first.
void name_modules_by_path(Trace& trace) {
  constexpr std::size_t longest_path = 4096;
  std::vector<Span> modules;
  std::vector<Span*> originals;
  for (Span& span : trace.spans) {
    if (span.kind != Span::Kind::module) continue;
    modules.push_back(span);
    originals.push_back(&span);
  }
  const SpanIndex nesting(modules, trace.threads.size());
  std::vector<Index> in_time;
  for (Index thread = 0; thread < std::ssize(trace.threads); ++thread) {
    std::ranges::copy(nesting.in_order(Span::Kind::module, thread), std::back_inserter(in_time));
  }
  std::ranges::stable_sort(in_time, {}, [&](Index i) { return modules[i].start; });

  std::unordered_map<StringId, StringId> first_paths;
  for (const Index i : in_time) {
    const StringId name = modules[i].name;
    const Index parent = nesting.parent(i);
    const std::string_view outer = parent == absent ? "" : trace.strings[originals[parent]->name];
    if (outer.empty() || outer.size() > longest_path) {
      originals[i]->name = first_paths.try_emplace(name, name).first->second;
    } else {
      originals[i]->name = trace.strings.intern(fmt::format("{}.{}", outer, trace.strings[name]));
      first_paths.try_emplace(name, originals[i]->name);
    }
  }
}

}  // namespace kprof
