#include "reports/pages/diff_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>

#include "core/lists.h"
#include "core/text.h"
#include "reports/pages/sentences.h"
#include "reports/printers/human.h"

namespace kprof {
namespace {

std::string_view phrase_for(const StepChange& figure) {
  if (figure.scope == Scope::wall) return "a step";
  if (figure.scope == Scope::gpu) return figure.is_on_cpu ? "CPU time in ops" : "GPU time";
  return figure.is_on_cpu ? "CPU time without collectives" : "GPU time without collectives";
}

/// "a step went from 10 ms to 12 ms (+20.0%, noise 1.2%)"
std::string in_words(const StepChange& figure, const Change& change) {
  return fmt::format(
      "{} went from {} to {} ({}{})", phrase_for(figure), human_duration(whole_ns(change.before)),
      human_duration(whole_ns(change.after)), human_text(change.relative(), {.unit = Unit::share_change}),
      change.noise && change.before > 0 ? ", noise " + human_share(*change.noise / change.before) : "");
}

std::string line_on(const StepChange& figure) {
  constexpr double noticeable_change = 0.02;
  const Change& median = figure.median;
  const bool is_in_doubt = !median.is_beyond_noise() && std::abs(median.relative()) >= noticeable_change;
  std::string line = fmt::format("{}: {}.", in_words(figure, median),
                                 is_in_doubt ? "within the noise" : name_of(median.verdict()));
  line.front() = static_cast<char>(std::toupper(line.front()));
  return line;
}

std::string devices_of(const Digest& run) {
  return fmt::to_string(fmt::join(std::views::keys(run.overview.devices.by_model), ", "));
}

std::vector<std::string> how_runs_differ(const Digest& before, const Digest& after) {
  std::vector<std::string> caveats;
  if (before.has_steps() != after.has_steps())
    caveats.emplace_back("Only one run has steps, so a step of it is compared with all of the other.");
  if (!before.has_steps() && !after.has_steps())
    caveats.emplace_back("Neither run has steps, so idle time is not compared.");
  for (const auto& [run, name] : {std::pair(&before, "first"), std::pair(&after, "second")}) {
    if (const std::string left_out = left_out_of_steps(*run); !left_out.empty())
      caveats.push_back(fmt::format("The {} run is without {}.", name, left_out));
  }
  if (const std::string was = devices_of(before), is = devices_of(after); was != is)
    caveats.push_back(
        printable(fmt::format("The runs are from different devices: first {}, then {}.", was, is)));
  return caveats;
}

template <typename... Args>
std::string cannot_judge(fmt::format_string<Args...> why, Args&&... args) {
  return "the gate cannot judge: " + fmt::format(why, std::forward<Args>(args)...);
}

}  // namespace

std::vector<std::string> diff_notes(const Diff& diff, const Digest& before, const Digest& after) {
  if (!diff.lossy_file.empty())
    return {fmt::format("No change is given: {} is cut short or lost records, and has no whole step.",
                        printable(diff.lossy_file))};

  std::vector<std::string> lines = transformed(diff.figures, line_on);
  std::vector<std::string> counts;
  for (const Verdict verdict :
       {Verdict::slower, Verdict::faster, Verdict::added, Verdict::vanished, Verdict::same}) {
    if (const auto count = std::ranges::count(diff.work, verdict, &WorkChange::verdict); count > 0)
      counts.push_back(fmt::format("{} {}", human_count(count), name_of(verdict)));
  }
  if (!counts.empty()) lines.push_back(fmt::format("Of the work: {}.", fmt::join(counts, ", ")));

  if (diff.shift)
    lines.push_back(fmt::format("The step changed most in {}, from {} to {}.",
                                words_for(diff.shift->use).noun, human_duration(diff.shift->before),
                                human_duration(diff.shift->after)));
  append(lines, how_runs_differ(before, after));
  if (diff.is_mostly_unmatched)
    lines.emplace_back("Most of the work has no match in the other run; --by family still compares it.");
  if (diff.lacks_noise) lines.emplace_back("Neither run has two steps, so noise cannot be told from change.");
  if (diff.ignores_sizes) lines.emplace_back("Only one run has shapes, so ops are matched without them.");
  if (diff.ignores_modules) lines.emplace_back("A run has no modules, so ops are matched without them.");
  return lines;
}

std::string explain(const GateFailure& failure, double limit) {
  const StepChange& change = failure.change;
  const std::string above = fmt::format("which is above {:g}%", 100 * limit);
  const std::string_view run = failure.is_first_run ? "the first run" : "the second run";
  constexpr std::string_view remedy = "--step-range names the ranges that are";
  switch (failure.reason) {
    using enum GateFailure::Reason;
    case slower: return fmt::format("{}, {}", in_words(change, change.median), above);
    case slower_on_average:
      return fmt::format("on average {}, {}", in_words(change, {change.mean.before, change.mean.after}),
                         above);
    case within_noise:
      return cannot_judge("{}, {} but within the noise; record more steps", in_words(change, change.median),
                          above);
    case no_whole_step:
      return cannot_judge("{} is cut short or lost records, and has no whole step", failure.file);
    case wrong_checksum:
      return cannot_judge("{} fails its checksum, so any of its times may be wrong", failure.file);
    case too_few_whole_steps:
      return cannot_judge("{} lost records in most of its steps, and too few are whole", failure.file);
    case no_gpu_work: return cannot_judge("{} has no GPU work", run);
    case no_steps: return cannot_judge("{} has no steps; {}", run, remedy);
    case lost_rank: return cannot_judge("{} lacks rank {}", run, failure.rank);
    case different_lengths:
      return cannot_judge("the runs repeat their work a different number of times, and have no steps; {}",
                          remedy);
  }
  return {};
}

}  // namespace kprof
