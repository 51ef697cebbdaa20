#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "aggregate/step_times.h"
#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"
#include "ops/kernels/kernel_name.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

constexpr std::array<UseWords, use_names.size()> use_words{{
    {"compute", "compute", "computing", "computes"},
    {"exposed communication", "exposed communication", "communicating"},
    {"exposed copies", "exposed copies", "copying", "copies"},
    {"launch-bound", "launch-bound idle time", "waiting for launches", "waits for launches", "launch_bound"},
    {"syncs", "idle time at syncs", "idle at syncs", "idles at syncs", "host_syncs"},
    {"data loading", "waiting for data", "waiting for data", "waits for data", "data_loading"},
    {"other host work", "waiting for other host work", "waiting for the host", "waits for other host work",
     "host_work"},
    {"other", "other idle time", "idle, for no cause that the trace shows"},
    {"unknown", "work that the trace lost", "on work that the trace lost"},
}};

/// "step 3", "steps 3, 7", or for many "12 steps".
std::string steps_named(std::string_view kind, const std::set<std::int64_t>& steps) {
  if (steps.size() > 4) return fmt::format("{} {} steps", steps.size(), kind);
  return fmt::format("{} step{} {}", kind, steps.size() > 1 ? "s" : "", fmt::join(steps, ", "));
}

std::string length_phrase(const Digest& digest, const WindowSums& windows) {
  const std::string left_out = left_out_of_steps(digest);
  const std::string without = left_out.empty() ? "" : ", without " + left_out;
  const Total mean = windows.length / windows.count;
  if (!digest.has_steps())
    return fmt::format("No steps are found; the trace spans {}{}", human_duration(mean), without);
  const StepTimes steps(digest);
  if (steps.size() == 1) return fmt::format("The step takes {}{}", human_duration(mean), without);
  const Total median = whole_ns(steps.median(steps.lengths()));
  const bool mean_differs = 20 * std::max(mean - median, median - mean) > median;
  return fmt::format("A step takes {} (median of {}{}{})", human_duration(median), steps.size(), without,
                     mean_differs ? "; the mean is " + human_duration(mean) : "");
}

std::string in_culprit(std::string_view culprit) {
  if (culprit.empty()) return "";
  return ", in " +
         printable(ellipsize(culprit.starts_with("void ") ? short_kernel_name(culprit) : culprit, 72));
}

/// Of several ranks' accounts of a slow step, one that does not just wait for the others tells the cause.
std::optional<std::string> slow_step_line(const Digest& digest) {
  const Digest::File* file = nullptr;
  const SlowStep* slowest = nullptr;
  std::set<std::int64_t> recurring;
  const auto weight = [](const SlowStep& step) {
    return step.cause == Use::communication ? step.excess / 2 : step.excess;
  };
  for (const Digest::File& each : digest.files) {
    for (const Window& window : each.windows) {
      if (window.is_slow) recurring.insert(window.step);
    }
    for (const SlowStep& step : each.slowest_steps) {
      if (!slowest || weight(step) > weight(*slowest)) std::tie(file, slowest) = std::pair(&each, &step);
    }
  }
  if (!slowest) return std::nullopt;
  const std::string who = digest.files.size() > 1 && file->rank ? fmt::format("rank {}", *file->rank) : "it";
  return fmt::format(
      "{}Step {} takes {}, {} of all the steps' time: {} spends {} more than usual{}{}.",
      recurring.empty() ? "" : fmt::format("The mean includes {}. ", steps_named("slow", recurring)),
      slowest->step, human_duration(slowest->length),
      human_share(share_of(slowest->length, slowest->length_of_all)), who, human_duration(slowest->excess),
      slowest->cause ? fmt::format(" {}", words_for(*slowest->cause).activity) : "",
      in_culprit(slowest->culprit));
}

}  // namespace

const UseWords& words_for(Use use) { return use_words[static_cast<std::size_t>(use)]; }

/// Parts under half a percent are left to `--by timeline`.
std::string parts_of_time(const WindowSums& windows) {
  const auto part = [&](Use use) {
    return fmt::format("{} {}", human_share(share_of(windows.time[use], windows.length)),
                       words_for(use).label);
  };
  std::vector<std::string> busy;
  std::vector<std::string> idle;
  for (std::size_t i = 0; i < static_cast<std::size_t>(Use::unknown); ++i) {
    const auto use = static_cast<Use>(i);
    if (200 * windows.time[use] >= windows.length || use == Use::compute)
      (use < Use::launch ? busy : idle).push_back(part(use));
  }
  if (windows.time[Use::unknown] > 0) busy.push_back(part(Use::unknown));
  const bool tells_causes = !idle.empty() && 20 * windows.time.idle() >= windows.length;
  return fmt::format("{}, {} idle{}", fmt::join(busy, ", "),
                     human_share(share_of(windows.time.idle(), windows.length)),
                     tells_causes ? fmt::format(" ({})", fmt::join(idle, ", ")) : "");
}

std::string left_out_of_steps(const Digest& digest) {
  std::map<std::string_view, std::set<std::int64_t>, std::greater<>> steps;  // by why
  std::map<Phase, Total> phases;
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.left_out) {
      if (window.step == absent) {
        phases[window.phase] = std::max(phases[window.phase], window.length);
      } else {
        const char* otherwise = window.is_slow ? "slow" : "incomplete";
        steps[window.is_warm_up ? "warm-up" : otherwise].insert(window.step);
      }
    }
  }
  auto parts = transformed(steps, [](const auto& entry) { return steps_named(entry.first, entry.second); });
  const WindowSums windows = digest.windows();
  for (const auto& [phase, length] : phases) {
    constexpr std::array names{"outside steps", "", "of evaluation", "of start-up"};
    // A little work before the first step is usual, and hides nothing.
    if (phase != Phase::none || 10 * length * windows.count > windows.length * StepTimes(digest).size())
      parts.push_back(fmt::format("{} {}", human_duration(length), names[static_cast<std::size_t>(phase)]));
  }
  return listed(parts);
}

std::vector<std::string> step_lines(const Digest& digest) {
  std::vector<std::string> lines = serving_lines(digest);
  const WindowSums windows = digest.windows();
  if (lines.empty() && windows.time.total() > 0) {
    lines.push_back(fmt::format("{}: {}", length_phrase(digest, windows), parts_of_time(windows)));
  } else if (lines.empty() && digest.has_steps() && windows.length > 0) {
    lines.push_back(length_phrase(digest, windows));
  }
  if (const auto line = slow_step_line(digest)) lines.push_back(*line);
  return lines;
}

std::optional<std::string> untold_stall(const Digest& digest, std::size_t shown) {
  std::map<std::pair<Use, std::string_view>, Total> stalls;
  for (const auto& [name, idle] : digest.idle.by_name)
    stalls[{name.cause, name.culprit.empty() ? name.source : name.culprit}] += idle.duration;
  if (stalls.empty()) return std::nullopt;
  const auto& largest = greatest(stalls);
  const Use cause = largest.first.first;
  const Total time = largest.second;
  const auto covers_it = [&](const PricedFinding& priced) {
    return priced.merged->finding.rule == words_for(cause).rule && 2 * priced.merged->finding.stake >= time;
  };
  std::vector<PricedFinding> findings = priced_findings(digest, Job(digest));
  findings.resize(std::min(shown, findings.size()));
  const WindowSums windows = digest.windows();
  if (10 * time < windows.length || std::ranges::any_of(findings, covers_it)) return std::nullopt;
  return fmt::format("The largest stall: the GPU spends {}{} ({}) {}{}.",
                     human_duration(windows.mean_of(time)), digest.has_steps() ? " per step" : "",
                     human_share(share_of(time, windows.length)), words_for(cause).activity,
                     in_culprit(largest.first.second));
}

}  // namespace kprof
