#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/units.h"
#include "reports/pages/sentences.h"
#include "reports/printers/human.h"
#include "reports/tables/columns.h"

namespace kprof {
namespace {

/// A column's figure with its mark, or nothing.
std::string figure(std::string_view name, const Totals& totals) {
  const ReportColumn& column = *find_column(name);
  const Cell cell = column.cell(GroupRow{totals});
  return is_empty(cell) ? "" : human_text(cell, column.heading, column.accuracy(totals));
}

struct PhaseSteps {
  std::set<std::int64_t> numbers;
  bool speculate = false;
};

PhaseSteps steps_in(Phase phase, const Digest& digest) {
  PhaseSteps steps;
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.windows) {
      if (window.phase != phase) continue;
      steps.numbers.insert(window.step);
      steps.speculate |= window.speculates;
    }
  }
  return steps;
}

/// Where too much has no cost for a floor, as when attention lacks its lengths, the rest still has one.
std::optional<std::string> partial_floor(const WindowSums& windows) {
  const auto limit = static_cast<Total>(windows.matrix_limit_ns.value());
  if (limit == 0 || windows.lacks_work || windows.matrix_duration == 0) return std::nullopt;
  const Total rated = windows.matrix_duration - windows.unrated_matrix_duration;
  if (rated < windows.unrated_matrix_duration) return std::nullopt;
  return fmt::format("floor ~{} for the {} of products and attention that has a cost",
                     human_duration(windows.mean_of(limit)),
                     human_share(share_of(rated, windows.matrix_duration)));
}

std::string phase_line(Phase phase, const Totals& totals, const PhaseSteps& steps) {
  const WindowSums& windows = totals.windows();
  const bool decodes = phase == Phase::decode;
  const std::size_t count = steps.numbers.size();
  const std::string mean = count > 1 ? fmt::format(" (mean of {} steps)", count) : "";
  std::vector<std::string> parts{fmt::format("{} {}{}", figure("wall_ns", totals),
                                             decodes && !steps.speculate ? "per output token" : "a step",
                                             mean)};
  if (const std::optional<Total> tokens = windows.tokens()) {
    parts.push_back(
        counted((2 * *tokens + windows.count) / (2 * windows.count), "token a step", "tokens a step") +
        (steps.speculate ? " with drafts" : ""));
    const Total rate = (*tokens * 1'000'000'000 + windows.length / 2) / windows.length;
    parts.push_back((rate < 1000 ? figure("tokens_per_s", totals) : human_count(rate)) + " tokens/s");
  }
  if (const std::string floor = figure("floor_ns", totals); !floor.empty()) {
    parts.push_back("floor " + floor);
    parts.push_back(decodes ? "bandwidth utilisation " + figure("mbu", totals)
                            : "MFU " + figure("mfu", totals));
  } else if (const auto partial = partial_floor(windows)) {
    parts.push_back(*partial);
  }
  const std::string_view name = phase == Phase::mixed ? "Mixed" : "Prefill";
  return fmt::format("{}: {}{}", decodes ? "Decode" : name, fmt::join(parts, ", "),
                     windows.time.total() > 0 ? "; " + parts_of_time(windows) : "");
}

}  // namespace

std::vector<std::string> serving_lines(const Digest& digest) {
  std::vector<std::string> lines;
  for (const auto& [phase, totals] : digest.overview.serving) {
    if (totals.windows().length > 0) lines.push_back(phase_line(phase, totals, steps_in(phase, digest)));
  }
  if (const std::string left_out = left_out_of_steps(digest); !lines.empty() && !left_out.empty())
    lines.push_back(fmt::format("These leave out {}.", left_out));
  return lines;
}

}  // namespace kprof
