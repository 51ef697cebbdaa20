#include "analysis/memory/memory_use.h"
#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "analysis/timeline/steady_steps.h"

namespace kprof {
namespace {

/// Puts a pass's result into the calls or the launches. An empty one leaves them their defaults.
template <typename Key, typename Row, typename Part>
void fill(ById<Key, Row>& rows, ById<Key, Part> parts) {
  for (const Key id : parts.ids()) static_cast<Part&>(rows[id]) = parts[id];
}

}  // namespace

// This runs the passes for every trace: a whole one is a single stretch, without margins.
std::optional<Analysis> analyse_stretch(Trace excerpt, const Knowledge& knowledge, const Handover& before) {
  excerpt = with_own_captures(normalised(std::move(excerpt)), knowledge.ops);
  SpanIndex spans(excerpt);
  if (!excerpt.has_gpu_work()) excerpt.activities = host_rows(excerpt, spans);
  auto trace = std::make_unique<Trace>(std::move(excerpt));
  OpTree ops(*trace, std::move(spans), knowledge.ops);

  CallTable table = attribute_launches(*trace, ops);
  fill(table.launches, describe_kernels(*trace, ops, knowledge.tensor_core_rules));

  const TrainingLoops loops(*trace, ops);
  const Steps steps(table, ops, loops, knowledge.step_range, before);
  fill(table.calls, find_origins(table, ops, loops, steps));

  Batches batches = find_batches(table, steps);
  fill(table.calls, std::move(batches.calls));
  Costs costs = estimate_costs(table, ops);
  fill(table.calls, std::move(costs.calls));
  fill(table.launches, std::move(costs.launches));

  PeaksByDevice peaks;
  for (const Device& device : trace->devices)
    peaks.push_back(knowledge.peaks.find(device.name, device.architecture, device.resources));
  Diagnostics diagnostics = trace->diagnostics;
  const Additions additions{trace->strings, costs.estimates, diagnostics};
  Analysis analysis{infer_ops(with_collectives_named(
      knowledge.model ? with_model_costs(std::move(table), steps, *knowledge.model, peaks, additions)
                      : std::move(table),
      trace->strings))};
  analysis.peaks = std::move(peaks);
  analysis.engine = steps.engine();
  analysis.has_model = knowledge.model != nullptr;
  analysis.diagnostics = std::move(diagnostics);
  analysis.batches = std::move(batches.distinct);
  analysis.kept_trace = std::move(trace);
  analysis.estimates = std::move(costs.estimates);

  Losses losses = find_lost_work(analysis, ops, steps);
  fill(analysis.calls, std::move(losses.calls));
  fill(analysis.launches, std::move(losses.launches));
  Overlaps overlaps = find_overlaps(analysis);
  fill(analysis.calls, std::move(overlaps.calls));
  fill(analysis.launches, std::move(overlaps.launches));
  cap_routed_bytes(analysis, analysis.peaks, analysis.estimates);

  if (analysis.trace.goes_on()) {
    analysis.next = choose_cut(analysis, steps, before);
    if (!analysis.next) return std::nullopt;
  }
  analysis.owned = {before.start, analysis.next ? analysis.next->start - 1 : max_time};
  for (const auto& [anomaly, detail, time] : losses.signs) {
    if (analysis.owned.holds(time)) analysis.diagnostics.note(anomaly, detail);
  }

  Timeline timeline = build_timeline(analysis, ops, steps, losses.lost, analysis.owned, before);
  fill(analysis.calls, std::move(timeline.calls));
  fill(analysis.launches, std::move(timeline.launches));
  analysis.windows = std::move(timeline.windows);
  analysis.stalls = std::move(timeline.stalls);
  analysis.steps = std::move(timeline.steps);
  analysis.step_ends = std::move(timeline.step_ends);
  analysis.own_work = timeline.own_work;
  analysis.step_ranges = steps.ranges();
  analysis.end_of_start_up = timeline.end_of_start_up;
  if (analysis.next) analysis.next->end_of_start_up = timeline.end_of_start_up;
  analysis.windows = guess_steady(std::move(analysis.windows), facts_of(analysis));

  analysis.memory = follow_memory(analysis, ops, loops, steps, analysis.owned, before);
  if (analysis.next && analysis.memory)
    analysis.next->live_blocks = std::make_shared<const LiveBlocks>(analysis.memory->left);

  Ratings ratings = rate_calls(analysis, analysis.peaks);
  fill(analysis.calls, std::move(ratings.calls));
  for (const LaunchId id : ratings.too_fast_without_tensor_cores) {
    analysis.launches[id].tensor_core = TensorCoreUse::yes;
    analysis.launches[id].evidence = Evidence::rate;
  }
  analysis.measured = Measurements(analysis);
  analysis.spans.emplace(static_cast<SpanIndex&&>(ops));
  return analysis;
}

Analysis analyse(Trace trace, const Knowledge& knowledge) {
  Analysis analysis = analyse_stretch(std::move(trace), knowledge, {}).value();
  JudgedSteps judged = judge_steps(analysis.windows, analysis.steps, facts_of(analysis),
                                   [&](const DeviceStep& step) { return profile_of(analysis, step); });
  analysis.windows = std::move(judged.windows);
  analysis.slowest_steps = std::move(judged.slowest);
  return analysis;
}

}  // namespace kprof
