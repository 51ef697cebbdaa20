#include "aggregate/diff.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/lists.h"

namespace kprof {
namespace {

/// Copies and collectives have sizes even where shapes were not recorded.
bool has_sizes(const Digest& run) {
  return std::ranges::any_of(run.step_costs.by_name, [](const auto& entry) {
    return !entry.first.dtype.empty() && entry.first.family != "communication";
  });
}

bool has_modules(const Digest& run) {
  return std::ranges::any_of(run.step_costs.by_name,
                             [](const auto& entry) { return !entry.first.module.empty(); });
}

/// The parts of a name that both runs know, and so can be matched by.
struct Known {
  bool sizes;
  bool module;
};

WorkName key_of(const WorkName& name, DiffView view, Known known) {
  if (view == DiffView::family) return {.family = name.family};
  if (view == DiffView::kernel) return {.kernel = name.kernel};
  if (view == DiffView::op_class) return {.op_class = name.op_class};
  return {name.op_class, known.sizes ? name.params : "", name.direction,
          view == DiffView::module && known.module ? name.module : ""};
}

/// A kernel goes by its op's family, and by its own name's where it has no op, as under a graph. So one that
/// lacks its op anywhere gets one family throughout: that in which it has most time with an op.
std::map<std::string_view, std::string_view> common_families(const std::array<const Digest*, 2>& runs) {
  std::set<std::string_view> without_op;
  std::map<std::string_view, std::map<std::string_view, Total>> times;  // by kernel and family
  for (const Digest* run : runs) {
    for (const auto& [name, cost] : run->step_costs.by_name) {
      if (name.op_class == name.kernel) without_op.insert(name.kernel);
      if (name.op_class != name.kernel) times[name.kernel][name.family] += cost.duration();
    }
  }
  std::map<std::string_view, std::string_view> families;
  for (const auto& [kernel, of_kernel] : times) {
    if (without_op.contains(kernel)) families[kernel] = greatest(of_kernel).first;
  }
  return families;
}

struct Side {
  StepCost cost;
  std::map<std::string, Total> duration_by_kernel;
  std::set<std::string> dtypes;
};

struct Pair {
  WorkName name;
  std::array<Side, 2> sides;
};

std::map<WorkName, Pair> pair_up(const std::array<const Digest*, 2>& runs, DiffView view, Known known) {
  const std::map<std::string_view, std::string_view> families = common_families(runs);
  std::map<WorkName, Pair> pairs;
  for (std::size_t side = 0; side < runs.size(); ++side) {
    for (const auto& [own_name, cost] : runs[side]->step_costs.by_name) {
      WorkName name = own_name;
      if (families.contains(name.kernel)) name.family = families.at(name.kernel);
      const WorkName key = key_of(name, view, known);
      const WorkName first{key.op_class, key.params, key.direction, name.module, name.family, key.kernel};
      Pair& pair = pairs.try_emplace(key, Pair{first}).first->second;
      pair.sides[side].duration_by_kernel[name.kernel] += cost.duration();
      merge_into(pair.name.module, name.module);
      merge_into(pair.name.family, name.family);
      merge_into(pair.sides[side].cost, cost);
      if (!name.dtype.empty()) pair.sides[side].dtypes.insert(name.dtype);
    }
  }
  return pairs;
}

Shift greatest_shift(const WindowSums& before, const WindowSums& after) {
  const int sign = after.length / after.count > before.length / before.count ? 1 : -1;
  std::array<Shift, use_names.size()> shifts;
  for (std::size_t i = 0; i < use_names.size(); ++i)
    shifts[i] = {static_cast<Use>(i), before.time.parts[i] / before.count, after.time.parts[i] / after.count};
  return std::ranges::max(shifts, {},
                          [&](const Shift& shift) { return sign * (shift.after - shift.before); });
}

std::vector<std::string> kernels_only_in(const Side& side, const Side& other) {
  std::set<std::pair<Total, std::string_view>, std::greater<>> longest_first;
  for (const auto& [kernel, time] : side.duration_by_kernel) {
    if (!other.duration_by_kernel.contains(kernel)) longest_first.emplace(time, kernel);
  }
  return transformed(longest_first, [](const auto& entry) { return std::string(entry.second); });
}

}  // namespace

Parts diff_parts() { return parts_of<Overview, StepCosts>(); }

Diff compare_runs(const Digest& before, const Digest& after, DiffView view) {
  Diff diff{step_changes(before, after)};
  diff.lossy_file = file_without_whole_step(before).value_or(file_without_whole_step(after).value_or(""));
  const StepTimes old_run(before);
  const StepTimes new_run(after);
  const Known known{has_sizes(before) && has_sizes(after), has_modules(before) && has_modules(after)};
  const Change& gpu = std::ranges::find(diff.figures, Scope::gpu, &StepChange::scope)->mean;
  const auto count = view == DiffView::kernel ? &StepCost::launches : &StepCost::calls;

  double unmatched = 0;
  for (const auto& [key, pair] : pair_up({&before, &after}, view, known)) {
    const auto& [was, is] = pair.sides;
    const Change time = Change::of_means(old_run, old_run.per_device(was.cost.duration_by_step), new_run,
                                         new_run.per_device(is.cost.duration_by_step));
    Verdict verdict = time.verdict(gpu.before);
    if (was.cost.launches == 0) verdict = Verdict::added;
    if (is.cost.launches == 0) verdict = Verdict::vanished;
    if (was.cost.launches == 0 || is.cost.launches == 0) unmatched += time.before + time.after;
    diff.work.push_back({pair.name,
                         verdict,
                         time,
                         {old_run.per_window(was.cost.*count), kernels_only_in(was, is), was.dtypes},
                         {new_run.per_window(is.cost.*count), kernels_only_in(is, was), is.dtypes}});
  }
  std::ranges::stable_sort(diff.work, std::greater(),
                           [](const WorkChange& work) { return std::abs(work.time.difference()); });

  const WindowSums old_steps = before.windows();
  const WindowSums new_steps = after.windows();
  const StepChange& first = diff.figures.front();
  if (first.scope == Scope::wall && first.median.verdict() != Verdict::same && old_steps.time.total() > 0 &&
      new_steps.time.total() > 0)
    diff.shift = greatest_shift(old_steps, new_steps);
  diff.is_mostly_unmatched = view != DiffView::family && 2 * unmatched > gpu.before + gpu.after;
  diff.lacks_noise = !gpu.noise;
  diff.ignores_sizes = view <= DiffView::module && has_sizes(before) != has_sizes(after);
  diff.ignores_modules = view == DiffView::module && !known.module;
  return diff;
}

}  // namespace kprof
