#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

std::string longest_names(const Coverage::TimeByOp& ops) {
  constexpr std::size_t most = 2;
  const auto sorted = greatest_first(ops);
  std::string names;
  for (std::size_t i = 0; i < std::min(sorted.size(), most); ++i)
    names += (i > 0 ? ", " : "") + ellipsize(sorted[i].first, 36);
  return sorted.size() > most ? fmt::format("{} and {} more", names, sorted.size() - most) : names;
}

Total time_of(const Coverage::TimeByOp& ops) {
  Total sum = 0;
  for (const auto& [op, time] : ops) sum += time;
  return sum;
}

std::string_view cause_of(Excess excess) {
  return std::array{
      "", "probably served from the cache", "Winograd or FFT, which do fewer FLOPs than are counted",
      "the cost is assumed or an upper bound", "check the peaks"}[static_cast<std::size_t>(excess)];
}

std::string percent(Total duration, const Coverage& coverage) {
  return human_share(share_of(duration, coverage.whole));
}

/// The settings that put what a cost needs into an engine's trace.
struct EngineSettings {
  std::string_view captures, shapes, lengths;
};

constexpr EngineSettings of_vllm{"--profiler-config.capture_torch_profiler true",
                                 "--profiler-config.torch_profiler_record_shapes true",
                                 "--profiler-config.detailed_trace_annotation true"};
constexpr EngineSettings of_sglang{"--enable-profile-cuda-graph", "SGLANG_PROFILE_RECORD_SHAPES=1",
                                   R"("detailed_annotations": true in /start_profile)"};

/// The model's configuration explains most, and takes no new trace.
std::optional<std::string> serving_remedy_for(WhyNoCost why, const Coverage& coverage) {
  if (coverage.engine <= Engine::transformers || coverage.has_whole_graphs) return std::nullopt;
  const EngineSettings& settings = coverage.engine == Engine::vllm ? of_vllm : of_sglang;
  const auto remedy = [&](std::string_view gap, std::string_view setting) {
    return !coverage.needs_model ? fmt::format("{}; run {} with {}", gap, name_of(coverage.engine), setting)
                                 : fmt::format("{}; add --model with the model's config.json", gap);
  };
  if (why == WhyNoCost::graph_replay) return remedy("unattributed: replayed by a graph", settings.captures);
  if (why == WhyNoCost::no_shapes && !coverage.has_nvtx_format)
    return remedy("unmodelled: no shapes", settings.shapes);
  if (why == WhyNoCost::no_lengths)
    return fmt::format("unmodelled: attention's lengths are unknown; run {} with {}",
                       name_of(coverage.engine), settings.lengths);
  if (!coverage.needs_model || (why != WhyNoCost::no_model && why != WhyNoCost::missing_argument))
    return std::nullopt;
  return remedy("unmodelled: the trace does not tell the work of " + longest_names(coverage.gaps.at(why)),
                "");
}

std::optional<std::string> xla_remedy_for(WhyNoCost why, const Overview& overview) {
  if (!is_of_xla(overview)) return std::nullopt;
  if (why == WhyNoCost::no_launch_record) return "unattributed: no launch record";
  if (why == WhyNoCost::graph_replay)
    return "unattributed: replayed by a graph; profile with XLA_FLAGS=--xla_gpu_enable_command_buffer=";
  if (why == WhyNoCost::missing_argument && overview.formats.contains("XLA profiler JSON"))
    return "unmodelled: the JSON trace has no shapes; give the xplane.pb that was written beside it";
  if (why != WhyNoCost::no_model) return std::nullopt;
  return "unmodelled: no model for " + longest_names(overview.coverage.gaps.at(why));
}

std::string remedy_for(WhyNoCost why, const Coverage& coverage) {
  if (auto remedy = serving_remedy_for(why, coverage)) return *std::move(remedy);
  const Coverage::TimeByOp& ops = coverage.gaps.at(why);
  const std::string_view with_shapes = coverage.has_nvtx_format
                                           ? "torch.autograd.profiler.emit_nvtx(record_shapes=True)"
                                           : "torch.profiler.profile(record_shapes=True)";
  switch (why) {
    case WhyNoCost::no_launch_record:
      if (coverage.has_nvtx_format && 2 * time_of(ops) > coverage.whole)
        return "unattributed: no launch records; trace the API calls too, as rocprofv3 --runtime-trace does";
      return "unattributed: no launch record; call torch.cuda.synchronize() before profiling starts";
    case WhyNoCost::outside_any_op:
      if (!coverage.has_nvtx_format) return "unattributed: launched outside any op";
      return fmt::format("unattributed: launched outside any op; mark ops with {}", with_shapes);
    case WhyNoCost::graph_replay:
      return coverage.has_whole_graphs
                 ? "unattributed: graphs traced as a whole; record with nsys profile --cuda-graph-trace=node"
                 : "unattributed: replayed by a graph; give --capture a trace without graphs, or use kprof "
                   "record";
    case WhyNoCost::no_shapes: return fmt::format("unmodelled: no shapes; record with {}", with_shapes);
    case WhyNoCost::no_model:
      return fmt::format("unmodelled: no model for {}; see --costs", longest_names(ops));
    case WhyNoCost::only_queued:
      return "unmodelled: the trace times only the queueing of " + longest_names(ops);
    case WhyNoCost::no_lengths:
    case WhyNoCost::missing_argument:
      return "unmodelled: the trace lacks an argument of " + longest_names(ops);
    case WhyNoCost::unexpected_arguments: return "unmodelled: unexpected arguments to " + longest_names(ops);
  }
  return {};
}

}  // namespace

bool is_of_xla(const Overview& overview) {
  return overview.formats.contains("XLA profiler") || overview.formats.contains("XLA profiler JSON");
}

std::string coverage_headline(const Coverage& coverage) {
  std::vector<std::string> parts;
  if (coverage.inexact > 0)
    parts.push_back(percent(coverage.inexact, coverage) + " not exact: ~ guess, ≤ bound");
  if (coverage.inferred > 0) parts.push_back(percent(coverage.inferred, coverage) + " with an inferred op");
  return fmt::format("{} of the time has a cost{}", percent(coverage.modelled, coverage),
                     parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, "; ")));
}

std::vector<std::string> coverage_details(const Overview& overview) {
  const Coverage& coverage = overview.coverage;
  std::vector<std::pair<Total, std::string>> causes;
  for (const auto& [gap, ops] : coverage.gaps) {
    const Total time = time_of(ops);
    causes.emplace_back(time, xla_remedy_for(gap, overview).value_or(remedy_for(gap, coverage)));
  }
  std::ranges::sort(causes, std::greater());
  if (!coverage.above_limit.empty()) {
    const auto& [excess, time] = greatest(coverage.above_limit);
    causes.emplace_back(time, fmt::format("above the device's limit (!): {}", cause_of(excess)));
  }
  return transformed(causes, [&](const auto& cause) {
    return fmt::format("{:>{}}  {}", percent(cause.first, coverage), coverage_indent - 2,
                       printable(cause.second));
  });
}

std::string how_to_supply_peaks(std::string_view device) {
  return fmt::format(
      "no peaks are known for \"{}\" ({}), so it has no efficiencies; supply them with --peaks FILE "
      "(see docs/roofline.md)",
      device, why_no_peaks(device));
}

std::set<std::string> notes_on(const Overview& overview) {
  std::set<std::string> notes = overview.notes;
  for (const std::string& device : overview.devices_without_peaks) notes.insert(how_to_supply_peaks(device));
  for (const auto& [device, basis] : overview.unlisted_devices)
    notes.insert(
        fmt::format("\"{}\" is not listed, so its peaks are {}; --peaks FILE overrides them", device, basis));
  if (overview.formats.contains("Nsight Compute")) {
    notes.emplace(
        "Nsight Compute times each kernel alone, and knows ops only under --nvtx; give the file to "
        "--counters, "
        "beside a trace of the same program");
  }
  if (overview.is_filtered) notes.emplace("filters left some launches out");
  return notes;
}

}  // namespace kprof
