#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <unordered_map>

#include "analysis/analysis.h"
#include "analysis/replay/graph.h"
#include "core/lists.h"
#include "ops/params.h"

namespace kprof {

struct CostText {
  std::string params;
  std::string output;
};

/// One analysed trace: a file, one rank of a merged file, or a stretch of a long recording.
struct Source {
  std::string file;
  Analysis analysis;
  // Ids go on from one source to the next.
  std::int64_t first_call_id = 0;
  std::int64_t end_call_id = first_call_id + std::ssize(analysis.calls);
  // For a stretch.
  ByWindow<WindowId> file_windows;  ///< Where each of its windows is among those of the whole recording.
  ByLaunch<bool> listed;            ///< See `LaunchOrder`.

  mutable std::unordered_map<const Cost*, CostText> cost_texts;
  mutable ByLaunch<Nanoseconds> slack;  ///< Empty until `find_slack`.

  void find_slack() const {
    if (slack.empty()) slack = replay::find_slack(analysis);
  }

  bool owns(const Call& call) const { return !analysis.windows[call.window].is_margin; }
  /// The calls that it answers for. All that is counted of a source is counted through this.
  auto own_calls() const {
    return std::views::filter(analysis.calls, [this](const Call& call) { return owns(call); });
  }

  std::size_t own_launch_count() const { return analysis.own_work.launches; }

  /// Made when it is first asked for.
  const CostText& text_of(const Cost& cost) const {
    return cached(cost_texts, &cost, [&] { return CostText{params_text(cost), output_text(cost)}; });
  }
};

/// One launch, and the ways from it to all that is known about it.
struct LaunchRef {
  const Source* source;
  LaunchId index;

  const Trace& trace() const { return source->analysis.trace; }
  const Activity& activity() const { return trace().activities[index]; }
  const Launch& launch() const { return source->analysis.launches[index]; }
  const Call& call() const { return source->analysis.calls[launch().call]; }
  const Window& window() const { return source->analysis.windows[call().window]; }
  /// Its window's place among those of the whole trace.
  WindowId window_number() const {
    return source->file_windows.empty() ? call().window : source->file_windows[call().window];
  }
  const Cost* cost() const { return call().cost(); }
  MeasuredWork measured() const { return source->analysis.measured.of(index); }
  MeasuredWork call_measured() const { return source->analysis.measured.of(launch().call); }
  Total duration() const { return activity().duration; }
  std::int64_t call_id() const { return source->first_call_id + static_cast<std::int64_t>(launch().call); }

  bool has_slack() const { return !source->slack.empty() && source->slack[index] != absent; }

  bool carries_cost() const { return cost() && launch().work != Work(); }
  bool carries_rate() const { return carries_cost() && call().has_rate(); }
  /// Its part of the cost of a call that has one, from 0 to 1.
  double part_of_call() const {
    const Count Work::* amount = cost()->work.flops > 0 ? &Work::flops : &Work::bytes;
    const auto whole = static_cast<double>((cost()->work.*amount).value());
    return whole == 0 ? 0 : static_cast<double>((launch().work.*amount).value()) / whole;
  }

  std::string_view text(StringId id) const { return trace().strings[id]; }
  std::string_view kernel() const { return text(activity().name); }
  std::string_view op() const { return source->analysis.op_of(call()); }
};

}  // namespace kprof
