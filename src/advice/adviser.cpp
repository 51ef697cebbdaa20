#include "advice/adviser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

/// "GPT.blocks.0.mlp" and "GPT.blocks.1.mlp" give "GPT.blocks.*.mlp", and "Block_0" and "Block_1" "Block_*".
std::string common_module(std::string_view a, std::string_view b) {
  const std::vector<std::string_view> first = split(a, '.');
  const std::vector<std::string_view> second = split(b, '.');
  const auto stem = [](std::string_view part) {
    return part.substr(0, part.find_last_not_of("0123456789*") + 1);
  };
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < std::min(first.size(), second.size()) && stem(first[i]) == stem(second[i]); ++i)
    parts.push_back(first[i] == second[i] ? std::string(first[i]) : fmt::format("{}*", stem(first[i])));
  return fmt::format("{}", fmt::join(parts, "."));
}

/// What the modules have in common, if they hold half of the time. A stray call, such as the loss's among the
/// model's, should not blur that, so small modules in the last tenth are left out.
std::string enclosing_module(const TimeByName& modules, Total whole) {
  const auto sorted = greatest_first(modules);
  std::string common;
  Total covered = 0;
  for (const auto& [module, time] : sorted) {
    if (covered > whole / 10 * 9 && 2 * time < sorted.front().second) break;
    common = covered == 0 ? module : common_module(common, module);
    covered += time;
  }
  return 2 * covered < whole ? "" : common;
}

/// The place with the most time, if that is a quarter or more.
std::string foremost(const TimeByName& places, Total whole) {
  return !places.empty() && 4 * greatest(places).second >= whole ? greatest(places).first : "";
}

}  // namespace

std::string Adviser::per_step(Total ns) const {
  return human_duration(ns / std::max<Total>(background_.windows, 1)) +
         (background_.has_steps ? " per step" : "");
}

std::string Adviser::count_per_step(Total count, std::string_view one, std::string_view many) const {
  return counted(
      std::max<Total>((count + background_.windows / 2) / std::max<Total>(background_.windows, 1), 1), one,
      many);
}

std::string Adviser::time_in_launches(const Claim& claim) const {
  return fmt::format("{} in {}", per_step(claim.duration),
                     count_per_step(claim.launches, "launch", "launches"));
}

std::string Adviser::beside_aligned(Dtype dtype, const FlopRate& rate) const {
  constexpr double much_faster = 1.5;
  FlopRate best;
  for (const auto& [gemm, aligned] : background_.aligned_gemms) {
    if (gemm.first == dtype && aligned.tflops() > best.tflops()) best = aligned;
  }
  return best.tflops() > much_faster * rate.tflops() ? ", where an aligned one here reaches " + best.text()
                                                     : "";
}

/// Without steps, other host work is mostly start-up, which would make all else look small.
bool Adviser::is_worth_telling(Total time) const {
  const WallTime& wall = background_.time;
  const Total start_up = background_.has_steps ? 0 : std::min(wall[Use::host], wall.total() / 2);
  return share_of(time, wall.total() - start_up) >= least_share;
}

void Adviser::report(Finding finding, const Claim& claim, Remedy remedy) {
  const Total whole = claim.exposed + claim.idle;
  finding.module = enclosing_module(claim.modules, whole);
  finding.source = foremost(claim.sources, whole);
  finding.range = foremost(claim.ranges, whole);
  finding.stake = claim.stake();
  remedy.claims = claim.ids;
  remedy.kept = claim.kept();
  finding.remedy = std::move(remedy);
  findings_.push_back(std::move(finding));
  choices_.insert(claim.ids.begin(), claim.ids.end());
}

}  // namespace kprof::advice
