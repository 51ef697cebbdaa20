#include "aggregate/gate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/units.h"

namespace kprof {
namespace {

using enum GateFailure::Reason;

/// A run that lost records in other steps needs this many whole ones.
constexpr std::ptrdiff_t enough_whole_steps = 3;

std::optional<GateFailure> damage_to(const Digest& run) {
  if (const auto file = file_without_whole_step(run)) return GateFailure{no_whole_step, *file};
  for (const Digest::File& file : run.files) {
    if (file.diagnostics.count(Anomaly::damaged_compression) > 0)
      return GateFailure{wrong_checksum, file.name};
    const auto lost_work = [](const Window& window) {
      return window.step != absent && window.lost_launches > 0;
    };
    if (std::ssize(file.windows) <
        std::min<std::ptrdiff_t>(std::ranges::count_if(file.left_out, lost_work), enough_whole_steps))
      return GateFailure{too_few_whole_steps, file.name};
  }
  return std::nullopt;
}

/// A rank that only the first run has, though both are of jobs of the same size.
std::optional<std::int64_t> missing_rank(const Digest& before, const Digest& after) {
  std::set<std::optional<std::int64_t>> ranks;
  for (const Digest::File& file : after.files) ranks.insert(file.rank);
  for (const Digest::File& file : before.files) {
    if (file.world_size > 1 && file.world_size == after.files.front().world_size &&
        before.files.size() > ranks.size() && !ranks.contains(file.rank))
      return file.rank;
  }
  return std::nullopt;
}

/// Most of the time is in kernels that both runs have, but launch a different number of times.
bool differ_in_length(const Digest& before, const Digest& after) {
  std::map<std::string_view, std::array<Total, 2>> launches;
  for (const auto& [name, cost] : before.step_costs.by_name) launches[name.kernel][0] += cost.launches;
  for (const auto& [name, cost] : after.step_costs.by_name) launches[name.kernel][1] += cost.launches;
  const double devices = share_of(before.windows().count, after.windows().count);
  Total balance = 0;
  for (const auto& [name, cost] : after.step_costs.by_name) {
    const auto [was, is] = launches[name.kernel];
    balance +=
        was > 0 && std::abs(devices * share_of(is, was) - 1) > 0.02 ? cost.duration() : -cost.duration();
  }
  return balance > 0;
}

std::optional<GateFailure> obstacle(const Digest& before, const Digest& after) {
  if (before.overview.is_host_only() != after.overview.is_host_only())
    return GateFailure{.reason = no_gpu_work, .is_first_run = before.overview.is_host_only()};
  for (const Digest* run : {&before, &after}) {
    if (auto damage = damage_to(*run)) return damage;
  }
  if (const auto rank = missing_rank(before, after)) return GateFailure{.reason = lost_rank, .rank = *rank};
  if (before.has_steps() != after.has_steps())
    return GateFailure{.reason = no_steps, .is_first_run = after.has_steps()};
  if (!before.has_steps() && differ_in_length(before, after)) return GateFailure{different_lengths};
  return std::nullopt;
}

}  // namespace

// A profile's steps are often bound by the host, which would hide slower kernels, and the waiting in
// collectives would drown them in noise. But GPU time may rise in a step that gets faster, as when work is
// made to overlap.
std::optional<GateFailure> gate_failure(const Digest& before, const Digest& after, double limit) {
  if (auto cause = obstacle(before, after)) return cause;

  const std::vector<StepChange> changes = step_changes(before, after);
  const bool has_collectives = changes.back().scope == Scope::gpu_local;
  const bool stalls_recur = StepTimes(after).has_slow_steps();
  std::optional<GateFailure> doubt;
  for (const StepChange& change : changes) {
    const auto& [scope, is_on_cpu, median, mean] = change;
    if (median.relative() > limit && median.is_beyond_noise())
      return GateFailure{.reason = slower, .change = change};
    const bool is_mostly_waiting = has_collectives && scope == Scope::gpu;
    if (mean.relative() > limit && (mean.is_beyond_noise() || (stalls_recur && !is_mostly_waiting)))
      return GateFailure{.reason = slower_on_average, .change = change};
    if (median.relative() > limit && !is_mostly_waiting && !doubt)
      doubt = GateFailure{.reason = within_noise, .change = change};
    if (scope == Scope::wall && median.verdict() == Verdict::faster) break;
  }
  return doubt;
}

}  // namespace kprof
