#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "analysis/analysis.h"
#include "ops/params.h"

namespace kprof {

struct CostText {
  std::string params;
  std::string output;
};

/// One analysed trace: a file, or one rank of a merged file.
struct Source {
  std::string file;
  Analysis analysis;
  std::int64_t first_call_id = 0;  ///< Ids go on from one file to the next.
  mutable std::unordered_map<const Cost*, CostText> cost_texts;

  /// The calls that it answers for. All that is counted of a source is counted through this.
  std::span<const Call> own_calls() const { return analysis.calls; }

  /// Made when it is first asked for.
  const CostText& text_of(const Cost& cost) const {
    const auto [entry, is_new] = cost_texts.try_emplace(&cost);
    if (is_new) entry->second = {params_text(cost), output_text(cost)};
    return entry->second;
  }
};

/// One launch, and the ways from it to all that is known about it.
struct LaunchRef {
  const Source* source;
  Index index;

  const Trace& trace() const { return source->analysis.trace; }
  const Activity& activity() const { return trace().activities[index]; }
  const Launch& launch() const { return source->analysis.launches[index]; }
  const Call& call() const { return source->analysis.calls[launch().call]; }
  const Window& window() const { return source->analysis.windows[call().window]; }
  /// Its window's place among those of the whole trace.
  Index window_number() const { return call().window; }
  const Cost* cost() const { return call().cost(); }
  Total duration() const { return activity().duration; }
  std::int64_t call_id() const { return source->first_call_id + launch().call; }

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
