#include "analysis/counters/counter_join.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/lists.h"
#include "core/units.h"

namespace kprof {
namespace {

/// Two show how a step follows another.
constexpr int most_repeats = 2;
/// Some seconds of work.
constexpr std::uint64_t most_pairs = 500'000'000;

/// Nsight Compute empties the caches before each kernel, and may hold the clock down.
bool could_take(double measured_ns, double traced_ns) {
  constexpr double most_factor = 3;
  constexpr double noise_ns = 10'000;
  const auto [shorter, longer] = std::minmax(measured_ns, traced_ns);
  return measured_ns == 0 || longer <= most_factor * shorter + noise_ns;
}

bool may_equal(const Geometry::Extent& a, const Geometry::Extent& b) {
  return a[0] == 0 || b[0] == 0 || a == b;
}

Total all_flops(const Measurement& measurement) {
  return Total{std::max<std::int64_t>(measurement.scalar_flops, 0)} +
         std::max<std::int64_t>(measurement.tensor_flops, 0);
}

}  // namespace

/// Without sizes, only a steady time shows that a kernel has the same work in every step.
bool CounterJoin::TracedKind::is_one_shape() const {
  constexpr double most_spread = 0.1;
  constexpr double noise_ns = 1000;
  const double variance = squared_ns / launches - mean_ns() * mean_ns();
  return kind->has_sizes || std::sqrt(std::max(variance, 0.0)) <= most_spread * mean_ns() + noise_ns;
}

CounterJoin::CounterJoin(const Trace& counters) : counters_(counters) {
  std::set<StringId> names;
  for (const Activity& kernel : counters.activities) {
    if (kernel.measurement == absent || !names.insert(kernel.name).second) continue;
    const KernelSpelling spelling(counters.strings[kernel.name]);
    spellings_.emplace(spelling.function(), std::pair(kernel.name, spelling));
  }
}

std::vector<StringId> CounterJoin::names_like(std::string_view name) const {
  const KernelSpelling spelling(name);
  std::vector<StringId> names;
  for (auto [each, end] = spellings_.equal_range(spelling.function()); each != end; ++each) {
    if (each->second.second.may_be(spelling)) names.push_back(each->second.first);
  }
  return names;
}

// Kernels whose names the counters lack are left out of the order, since `ncu --kernel-name` leaves them out
// too.
void CounterJoin::see(const Analysis& analysis) {
  const Trace& trace = analysis.trace;
  for (const LaunchId id : analysis.launches.ids()) {
    const bool is_own = !analysis.windows[analysis.call_of(id).window].is_margin;
    if (is_own && trace.activities[id].kind == Activity::Kind::kernel) ++kernel_count_;
  }
  const auto wants = [&](std::string_view name) { return !names_like(name).empty(); };
  for_each_window(analysis, analysis.windows, wants, [&](const Window& window, const LaunchRun& run) {
    if (window.is_margin) return;
    const std::vector<Kind> step = transformed(run, [&](const auto& launch) {
      const auto& [id, kind] = launch;
      const auto [entry, is_new] = numbers_.try_emplace(kind, static_cast<Kind>(kinds_.size()));
      if (is_new) kinds_.push_back({&entry->first, trace.devices[analysis.launches[id].device].architecture});
      TracedKind& traced = kinds_[entry->second];
      const auto ns = static_cast<double>(trace.activities[id].duration);
      ++traced.launches;
      traced.ns += ns;
      traced.squared_ns += ns * ns;
      return entry->second;
    });
    Sequence& sequence = sequences_[{window.process, window.device}];
    if (++sequence.repeats[step] <= most_repeats) append(sequence.kinds, step);
  });
}

std::vector<std::vector<Alignment::Kind>> CounterJoin::candidates_for(
    const std::vector<const Activity*>& samples) const {
  std::map<StringId, std::vector<std::size_t>> samples_by_name;
  for (std::size_t i = 0; i < samples.size(); ++i) samples_by_name[samples[i]->name].push_back(i);
  const auto gpu = std::ranges::find(counters_.devices, samples.front()->device, &Device::id);
  const Architecture measured_on = gpu == counters_.devices.end() ? Architecture() : gpu->architecture;

  std::vector<std::vector<Kind>> candidates(samples.size());
  std::map<std::string_view, std::vector<StringId>> names;
  for (Kind number = 0; number < std::ssize(kinds_); ++number) {
    const LaunchKind& kind = *kinds_[number].kind;
    const Architecture traced_on = kinds_[number].architecture;
    if (traced_on.major != 0 && measured_on.major != 0 && traced_on != measured_on) continue;
    for (const StringId name : cached(names, kind.kernel, [&] { return names_like(kind.kernel); })) {
      for (const std::size_t i : samples_by_name[name]) {
        const Geometry& geometry = samples[i]->geometry;
        if (may_equal(geometry.grid, kind.grid) && may_equal(geometry.block, kind.block))
          candidates[i].push_back(number);
      }
    }
  }
  return candidates;
}

/// For the kernels that were measured on one device.
std::vector<Alignment::Kind> CounterJoin::kinds_of(const std::vector<const Activity*>& kernels,
                                                   const std::vector<Kind>& traced) const {
  std::vector<const Activity*> samples;
  std::map<std::tuple<StringId, Geometry::Extent, Geometry::Extent>, Kind> numbers;
  const std::vector<Kind> measured = transformed(kernels, [&](const Activity* kernel) {
    return cached(numbers, {kernel->name, kernel->geometry.grid, kernel->geometry.block}, [&] {
      samples.push_back(kernel);
      return static_cast<Kind>(samples.size() - 1);
    });
  });
  const std::vector<std::vector<Kind>> candidates = candidates_for(samples);
  const Alignment alignment{measured, traced, candidates, [&](std::size_t place, Kind kind) {
                              return could_take(static_cast<double>(kernels[place]->duration),
                                                kinds_[kind].mean_ns());
                            }};
  if (alignment.pair_count() > most_pairs) {
    throw FileError(
        "--counters: its kernels and the trace's make more than the limit of {} pairs with the same name and "
        "grid; "
        "measure one step, with ncu --launch-skip and --launch-count",
        human_count(most_pairs));
  }
  return alignment.solve();
}

/// Takes the measurement with the median traffic, unless the FLOPs show that they are not all of the same
/// work.
void CounterJoin::adopt(TracedKind& traced, std::vector<MeasurementId> measurements) const {
  constexpr Total slight_flops = 1'000'000;
  const auto flops = [&](MeasurementId id) { return all_flops(counters_.measurements[id]); };
  const auto [least, most] = std::ranges::minmax(measurements, {}, flops);
  if (!traced.is_one_shape() || flops(most) - flops(least) > flops(least) / 4 + slight_flops) return;
  std::ranges::stable_sort(measurements, {},
                           [&](MeasurementId id) { return counters_.measurements[id].dram_bytes; });
  traced.measurement = measurements[measurements.size() / 2];
}

void CounterJoin::fit() {
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<const Activity*>> by_device;
  for (const Activity& kernel : counters_.activities) {
    if (kernel.measurement != absent) by_device[{kernel.process, kernel.device}].push_back(&kernel);
  }
  std::vector<Kind> traced;
  for (const auto& [device, sequence] : std::exchange(sequences_, {})) append(traced, sequence.kinds);

  std::map<Kind, std::vector<MeasurementId>> by_kind;
  for (const auto& [device, kernels] : by_device) {
    const std::vector<Kind> kinds = kinds_of(kernels, traced);
    for (std::size_t i = 0; i < kernels.size(); ++i) by_kind[kinds[i]].push_back(kernels[i]->measurement);
  }

  Total fitting = 0;
  Total ambiguous = 0;
  Total covered = 0;
  for (const auto& [number, measurements] : by_kind) {
    if (number >= 0) adopt(kinds_[number], measurements);
    const bool fits = number >= 0 && kinds_[number].measurement != absent;
    if (number != Alignment::unseen) (fits ? fitting : ambiguous) += std::ssize(measurements);
    if (fits) covered += static_cast<Total>(kinds_[number].launches);
  }
  if (covered == kernel_count_ && covered > 0) return;
  const Total unseen = std::ssize(by_kind[Alignment::unseen]);
  shortfall_ = fmt::format(
      "{} of {} have them; of the {} measured, {} fit, {} could be of several shapes, and {} match nothing "
      "by name, grid, order, time and GPU",
      human_count(covered), human_count(kernel_count_), human_count(fitting + ambiguous + unseen),
      human_count(fitting), human_count(ambiguous), human_count(unseen));
}

void CounterJoin::attach(Analysis& analysis) const {
  Trace& trace = *analysis.kept_trace;
  trace.measurements.clear();
  for (Activity& activity : trace.activities) activity.measurement = absent;
  std::map<MeasurementId, MeasurementId> copies;
  const auto wants = [&](std::string_view name) { return !names_like(name).empty(); };
  for_each_window(analysis, analysis.windows, wants, [&](const Window&, const LaunchRun& run) {
    for (const auto& [id, kind] : run) {
      const auto number = numbers_.find(kind);
      const MeasurementId found = number == numbers_.end() ? absent : kinds_[number->second].measurement;
      if (found == absent) continue;
      trace.activities[id].measurement =
          cached(copies, found, [&] { return trace.measurements.add(counters_.measurements[found]); });
    }
  });
  analysis.measured = Measurements(analysis);

  for (Diagnostics* diagnostics : {&trace.diagnostics, &analysis.diagnostics}) {
    const Diagnostics earlier = std::exchange(*diagnostics, {});
    for (const auto& [anomaly, tally] : earlier.tallies()) {
      if (anomaly != Anomaly::unfitting_counters) diagnostics->note(anomaly, tally.first_detail, tally.count);
    }
    if (!shortfall_.empty()) diagnostics->note(Anomaly::unfitting_counters, shortfall_);
  }
}

}  // namespace kprof
