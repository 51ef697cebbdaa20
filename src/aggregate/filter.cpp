#include "aggregate/filter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/per_name.h"
#include "core/text.h"
#include "core/wildcards.h"
#include "ops/op_table.h"

namespace kprof {
namespace {

/// Does `name` match some pattern that is put between `before` and `after`?
bool matches(const std::vector<std::string>& patterns, std::string_view name, std::string_view before = "",
             std::string_view after = "") {
  const auto fits = [&](const std::string& pattern) {
    return matches_wildcards(fmt::format("{}{}{}", before, pattern, after), name);
  };
  return !name.empty() && std::ranges::any_of(patterns, fits);
}

bool matches_op(const std::vector<std::string>& patterns, std::string_view op) {
  return matches(patterns, op) || matches(patterns, op, "*::");
}

bool admits(const std::vector<NumberRange>& ranges, std::int64_t number) {
  const auto holds = [&](NumberRange range) { return range.first <= number && number <= range.last; };
  return ranges.empty() || std::ranges::any_of(ranges, holds);
}

/// When ranges with such names were open in each process.
std::map<std::int64_t, std::vector<Interval>> times_within(const std::vector<std::string>& patterns,
                                                           const Trace& trace) {
  std::map<std::int64_t, std::vector<Interval>> times;
  if (patterns.empty()) return times;
  const PerName<bool> fits(trace.strings, [&](std::string_view name) { return matches(patterns, name); });
  for (const Span& span : trace.spans) {
    if (span.kind == Span::Kind::range && fits[span.name])
      times[trace.threads[span.thread].process].push_back({span.start, span.end});
  }
  for (auto& [process, intervals] : times) join_overlaps(intervals);
  return times;
}

}  // namespace

NumberRange parse_number_range(std::string_view text, std::string_view option) {
  const std::size_t dash = text.find('-');
  const auto first = parse_number<std::int64_t>(trim(text.substr(0, dash)));
  const std::string_view rest = dash == std::string_view::npos ? text : text.substr(dash + 1);
  const auto last = rest.empty() ? INT64_MAX : parse_number<std::int64_t>(trim(rest));
  if (!first || !last || *first > *last) {
    throw UsageError("{} takes a number or a range such as 3-5 or 3-, not \"{}\"", option, text);
  }
  return {*first, *last};
}

Phase parse_phase(std::string_view name) {
  const auto names = std::span(phase_names).subspan(1);
  const auto found = std::ranges::find(names, to_lower(trim(name)));
  if (found == names.end())
    throw UnknownName(name, names, "there is no phase {}; give one of {}", name, fmt::join(names, ", "));
  return static_cast<Phase>(found - names.begin() + 1);
}

bool Filter::names_launches() const {
  return !ops.empty() || !kernels.empty() || !modules.empty() || !ranges.empty() || !within.empty() ||
         !families.empty();
}

bool Filter::names_op(std::string_view op) const { return matches_op(ops, op); }

bool Filter::allows_rank(std::optional<std::int64_t> rank) const {
  return admits(ranks, rank.value_or(absent));
}

bool Filter::allows(Phase phase) const { return phases.empty() || std::ranges::count(phases, phase) > 0; }

bool Filter::allows(const Window& window) const {
  return admits(steps, window.step) && admits(devices, window.device) && allows(window.phase);
}

bool Filter::chooses(const Window& window, Basis basis) const {
  return (basis == Basis::steady_windows ? window.is_steady : window.step != absent) && allows(window);
}

Basis Filter::basis_of(std::span<const Window> windows) const {
  const auto is_steady = [&](const Window& window) { return chooses(window, Basis::steady_windows); };
  return std::ranges::any_of(windows, is_steady) ? Basis::steady_windows : Basis::any_steps;
}

std::vector<LaunchRef> Filter::select(const Source& source, bool with_margins) const {
  const Trace& trace = source.analysis.trace;
  std::vector<LaunchRef> selected;
  if (!allows_rank(trace.rank)) return selected;
  selected.reserve(source.analysis.launches.size());

  using Name = std::string_view;
  const PerName<bool> is_op(
      trace.strings, [&](Name n) { return matches_op(ops, n) || matches(ops, op_class_of(n, find_op(n))); });
  const PerName<bool> is_caller(trace.strings, [&](Name n) { return matches_op(ops, n); });
  const PerName<bool> is_kernel(trace.strings, [&](Name n) { return matches(kernels, n, "*", "*"); });
  const PerName<bool> is_range(trace.strings, [&](Name n) { return matches(ranges, n); });
  const PerName<bool> is_module(trace.strings, [&](Name n) {
    return !n.empty() && matches(modules, fmt::format(".{}.", n), "*.", ".*");
  });
  auto open_times = times_within(within, trace);
  const auto is_within = [&](const Call& call) {
    const ThreadId thread = source.analysis.thread_of(call);
    return thread != absent && any_holds(open_times[trace.threads[thread].process], call.place.time);
  };
  const auto has_op = [&](const Call& call) {
    return call.op_name != StringId::empty &&
           (is_op[call.op_name] ||
            (call.op != absent && (is_op[trace.spans[call.op].name] || is_caller[call.caller])));
  };
  const auto call_passes = [&](const Call& call) {
    return (within.empty() || is_within(call)) && (ops.empty() || has_op(call)) && allows(call.phase) &&
           (modules.empty() || is_module[call.context.module]) &&
           (ranges.empty() || is_range[call.context.range]) && admits(steps, call.step);
  };
  const auto launch_passes = [&](const LaunchRef& ref) {
    return (kernels.empty() || is_kernel[ref.activity().name]) &&
           (devices.empty() || admits(devices, ref.activity().device)) &&
           (families.empty() || std::ranges::count(families, ref.launch().family) > 0);
  };

  for (const Call& call : source.analysis.calls) {
    if (!(with_margins || source.owns(call)) || !call_passes(call)) continue;
    for (const LaunchId launch : call.launches) {
      if (launch_passes({&source, launch})) selected.push_back({&source, launch});
    }
  }
  return selected;
}

std::vector<LaunchRef> Filter::select_in_order(const Source& source) const {
  std::vector<LaunchRef> launches = select(source, true);
  if (!source.listed.empty())
    std::erase_if(launches, [&](const LaunchRef& ref) { return !source.listed[ref.index]; });
  std::ranges::sort(launches, {}, &LaunchRef::index);
  return launches;
}

Selection::Selection(const Source& whole, const Filter& filter, Verdicts verdicts)
    : source(whole), launches(filter.select(whole)), choices(verdicts.choices) {
  const bool has_rank = filter.allows_rank(source.analysis.trace.rank);
  for (const Window& window : source.analysis.windows)
    windows.push_back(has_rank && !window.is_margin && filter.chooses(window, verdicts.basis));
}

}  // namespace kprof
