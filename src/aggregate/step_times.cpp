#include "aggregate/step_times.h"

#include <algorithm>

#include "core/lists.h"
#include "core/statistics.h"
#include "core/units.h"

namespace kprof {
namespace {

std::map<std::int64_t, Total> launch_time_by_step(const Digest& run, bool with_collectives) {
  StepCost sum;
  for (const auto& [name, cost] : run.step_costs.by_name) {
    if (with_collectives || name.family != name_of(Family::communication)) merge_into(sum, cost);
  }
  return sum.duration_by_step;
}

}  // namespace

StepTimes::StepTimes(const Digest& digest) {
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.windows) {
      ++steps_[window.step].devices;
      steps_[window.step].is_slow |= window.is_slow;
      lengths_[window.step] += window.length;
      ++windows_;
    }
  }
}

bool StepTimes::has_slow_steps() const {
  return std::ranges::any_of(steps_, [](const auto& entry) { return entry.second.is_slow; });
}

std::vector<double> StepTimes::per_device(const std::map<std::int64_t, Total>& by_step) const {
  return transformed(steps_, [&](const auto& step) {
    const auto found = by_step.find(step.first);
    return found == by_step.end() ? 0 : share_of(found->second, step.second.devices);
  });
}

std::vector<double> StepTimes::without_slow_steps(const std::vector<double>& values) const {
  std::vector<double> kept;
  for (auto value = values.begin(); const auto& [number, step] : steps_) {
    if (!step.is_slow) kept.push_back(*value);
    ++value;
  }
  return kept;
}

double StepTimes::median(const std::vector<double>& values) const {
  const std::vector<double> usual = without_slow_steps(values);
  return middle(2 * usual.size() > values.size() || usual.empty() ? values : usual);
}

std::vector<double> StepTimes::levelled(std::vector<double> values) const {
  const std::vector<double> usual = without_slow_steps(values);
  if (usual.empty() || usual.size() == values.size()) return values;
  const double excess = (mean(values) - mean(usual)) * share_of(values.size(), values.size() - usual.size());
  for (auto value = values.begin(); const auto& [number, step] : steps_)
    *value++ -= step.is_slow ? excess : 0;
  return values;
}

double StepTimes::per_window(Total count) const { return share_of(count, windows_); }

Change Change::of_means(const StepTimes& old_run, const std::vector<double>& was, const StepTimes& new_run,
                        const std::vector<double>& is) {
  return {mean(was), mean(is), noise_between(old_run.levelled(was), new_run.levelled(is))};
}

// Steps of one run are more alike than two runs are, so a change must also be of some size: against itself,
// and against the step.
Verdict Change::verdict(double step) const {
  constexpr double least_change = 0.02;
  constexpr double least_change_without_spread = 0.05;
  constexpr double least_share_of_step = 0.001;
  const double size = std::abs(difference());
  const bool counts = is_beyond_noise() && size >= least_share_of_step * step &&
                      size >= (noise ? least_change : least_change_without_spread) * before;
  if (!counts) return Verdict::same;
  return difference() > 0 ? Verdict::slower : Verdict::faster;
}

std::optional<std::string_view> file_without_whole_step(const Digest& run) {
  for (const Digest::File& file : run.files) {
    if (!std::ranges::all_of(file.windows, &Window::is_whole)) return file.name;
  }
  return std::nullopt;
}

std::vector<StepChange> step_changes(const Digest& before, const Digest& after) {
  const StepTimes old_run(before);
  const StepTimes new_run(after);
  std::vector<StepChange> changes;
  const bool is_on_cpu = before.overview.is_host_only() && after.overview.is_host_only();
  const auto add = [&](Scope scope, const std::vector<double>& was, const std::vector<double>& is) {
    const std::optional<double> noise =
        noise_between(old_run.without_slow_steps(was), new_run.without_slow_steps(is));
    changes.push_back({scope,
                       is_on_cpu,
                       {old_run.median(was), new_run.median(is), noise},
                       Change::of_means(old_run, was, new_run, is)});
  };
  const auto has_lengths = [](const Digest& run) { return run.has_steps() && run.windows().length > 0; };
  if (has_lengths(before) && has_lengths(after)) add(Scope::wall, old_run.lengths(), new_run.lengths());

  const std::array all{launch_time_by_step(before, true), launch_time_by_step(after, true)};
  const std::array local{launch_time_by_step(before, false), launch_time_by_step(after, false)};
  add(Scope::gpu, old_run.per_device(all[0]), new_run.per_device(all[1]));
  if (local != all) add(Scope::gpu_local, old_run.per_device(local[0]), new_run.per_device(local[1]));
  return changes;
}

}  // namespace kprof
