#include "parsers/kineto/python_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "core/lists.h"
#include "core/python_source.h"
#include "core/text.h"
#include "trace/span_index.h"

namespace kprof {
namespace {

/// The profiler knows a module by its address, so those that forward passes make and drop can share a number.
/// They are the kinds without weights.
bool may_be_made_anew(std::string_view module) {
  constexpr std::array kinds{"ReLU_",   "SiLU_",   "ELU_",    "Sigmoid_", "Tanh_",    "Softmax_", "Loss_",
                             "Dropout", "Pool1d_", "Pool2d_", "Pool3d_",  "Flatten_", "Upsample_"};
  return std::ranges::any_of(kinds, [&](const char* kind) { return contains(module, kind); });
}

}  // namespace

std::optional<std::string_view> module_called(std::string_view event_name) {
  return consume_prefix(event_name, "nn.Module: ") ? std::optional(event_name) : std::nullopt;
}

bool is_user_function(std::string_view event_name) {
  if (event_name.starts_with('<') || event_name.starts_with("torch/")) return false;  // nearly all, quickly
  const std::size_t end = event_name.find(".py(");
  return end != std::string_view::npos && is_user_source(event_name.substr(0, end + 3));
}

bool runs_serving_step(std::string_view event_name) {
  constexpr auto functions = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"srt/model_executor/model_runner.py(", "): forward_extend"},
      {"srt/model_executor/model_runner.py(", "): forward_decode"},
      {"/cuda_graph_runner.py(", "): replay"},
      {"/gpu_model_runner.py(", "): execute_model"},
  });
  return std::ranges::any_of(functions, [&](const auto& function) {
    return event_name.ends_with(function.second) && contains(event_name, function.first);
  });
}

std::string file_and_function(std::string_view event_name) {
  const std::string_view path = event_name.substr(0, event_name.rfind(".py(") + 3);
  return fmt::format("{}{}", path.substr(path.rfind('/') + 1), event_name.substr(event_name.rfind(':')));
}

std::string source_of_function(std::string_view event_name) {
  const std::size_t open = event_name.find(".py(") + 3;
  const std::string_view line = event_name.substr(open + 1);
  return fmt::format("{}:{}", event_name.substr(0, open), line.substr(0, line.find(')')));
}

// The profiler numbers each instance once, and it keeps the path of its first call: checkpointing calls it
// again without its parents, and a slice of a Sequential with a new one. Calls of whole models go first.
void name_modules_by_path(Trace& trace) {
  constexpr std::size_t longest_path = 4096;
  BySpan<Span> modules;
  BySpan<Span*> originals;
  for (Span& span : trace.spans) {
    if (span.kind != Span::Kind::module) continue;
    modules.push_back(span);
    originals.push_back(&span);
  }
  const SpanIndex nesting(modules, trace.threads.size());
  std::vector<SpanId> in_time;
  for (const ThreadId id : trace.threads.ids()) append(in_time, nesting.in_order(Span::Kind::module, id));
  std::ranges::stable_sort(in_time, {}, [&](SpanId i) { return modules[i].start; });

  std::unordered_set<StringId> inner;
  for (const SpanId i : in_time) {
    if (nesting.parent(i) != absent) inner.insert(modules[i].name);
  }
  std::ranges::stable_partition(
      in_time, [&](SpanId i) { return !inner.contains(modules[nesting.outermost(i)].name); });

  std::unordered_map<StringId, StringId> first_paths;
  for (const SpanId i : in_time) {
    const StringId name = modules[i].name;
    const SpanId parent = nesting.parent(i);
    const std::string_view outer = parent == absent ? "" : trace.strings[originals[parent]->name];
    const auto [first, is_new] = first_paths.try_emplace(name, name);
    originals[i]->name = first->second;
    if (outer.empty() || outer.size() > longest_path || !(is_new || may_be_made_anew(trace.strings[name])))
      continue;
    originals[i]->name = trace.strings.intern(fmt::format("{}.{}", outer, trace.strings[name]));
    if (is_new) first->second = originals[i]->name;
  }
}

}  // namespace kprof
