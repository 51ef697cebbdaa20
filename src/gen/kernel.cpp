#include "gen/kernel.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gen/cpu/backend.h"
#include "gen/cuda/backend.h"
#include "gen/lower/lower.h"
#include "gen/lower/transforms.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t scratch_alignment = 256;

/// The schedule is for the costliest nest. On a tie that is the last, so never a stage that was kept.
std::size_t main_nest(const Lowered& lowered) {
  const auto& nests = lowered.nests;
  const auto work_in_each_run = [](const Nest& nest) { return nest.prepares ? 0 : nest.work(); };
  return nests.rend() - std::ranges::max_element(nests.rbegin(), nests.rend(), {}, work_in_each_run) - 1;
}

void keep_nearest(Candidates& candidates, int Schedule::* tile, const Exprs& group, const Lowered& lowered) {
  const auto& hints = lowered.tile_hints;
  const Exprs hinted = filtered(group, [&](const Expr& axis) { return hints.contains(axis->id); });
  if (hinted.empty()) return;
  double wanted = 1;
  for (const Expr& axis : hinted) wanted *= static_cast<double>(hints.at(axis->id));
  const auto distance = [&](const Candidate& candidate) {
    return std::abs(std::log(std::max(candidate.schedule.*tile, 1) / wanted));
  };
  const double least = distance(std::ranges::min(candidates, {}, distance));
  std::erase_if(candidates, [&](const Candidate& candidate) { return distance(candidate) > least; });
}

bool is_split(const Candidate& candidate) { return candidate.schedule.split != 0; }

std::pair<bool, double> rank_of(const Candidate& candidate) {
  return {candidate.is_last_resort, candidate.cost};
}

bool is_fused(const Nest& nest) {
  return nest.pattern == Pattern::rows || nest.pattern == Pattern::attention || nest.products > 1 ||
         !nest.sections.empty() || nest.low_bit;
}

Candidates ranked_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates = (target.is_gpu() ? cuda_schedules : cpu_schedules)(lowered, nest, target);
  keep_nearest(candidates, &Schedule::tile_n, nest.columns, lowered);
  keep_nearest(candidates, &Schedule::tile_m, nest.rows, lowered);
  keep_nearest(candidates, &Schedule::tile_k, nest.depth, lowered);
  std::ranges::stable_sort(candidates, {}, rank_of);
  return candidates;
}

Nest split(Lowered& lowered, Nest& nest, const Schedule& schedule) {
  if (nest.pattern == Pattern::attention) return split_attention(lowered, nest, schedule.split);
  return split_reduction(lowered, nest, part_depth(nest, schedule));
}

}  // namespace

std::int64_t Kernel::workspace_offset(std::size_t buffer) const {
  std::int64_t offset = 0;
  for (std::size_t i = argument_count(); i < buffer; ++i)
    offset += round_up(lowered.buffers[i].bytes(), scratch_alignment);
  return offset;
}

std::size_t Kernel::argument_count() const {
  return std::ranges::find(lowered.buffers, Buffer::Use::scratch, &Buffer::use) - lowered.buffers.begin();
}

Candidates list_schedules(const Program& program, const Target& target) {
  Candidates all;
  std::size_t nests_when_inlined = 0;
  bool loses_fusion = false;
  for (const int keep_stages : {0, 1}) {
    const Lowered lowered = lower(program, keep_stages != 0, target.processors);
    if (lowered.nests.empty()) return {Candidate()};
    if (std::exchange(nests_when_inlined, lowered.nests.size()) == lowered.nests.size()) break;
    const Nest& main = lowered.nests[main_nest(lowered)];
    double others = 0;
    for (const Nest& nest : lowered.nests)
      others += &nest == &main || nest.prepares ? 0 : ranked_schedules(lowered, nest, target)[0].cost;
    for (auto [schedule, cost, is_last_resort] : ranked_schedules(lowered, main, target)) {
      schedule.keep_stages = keep_stages;
      all.push_back({schedule, cost + others, is_last_resort || loses_fusion});
    }
    loses_fusion = std::ranges::any_of(lowered.nests, is_fused);
  }
  std::ranges::stable_sort(all, {}, rank_of);
  return all;
}

Kernel generate(const Program& program, const Target& target, const Schedule& schedule) {
  Kernel kernel{program, target, schedule, lower(program, schedule.keep_stages != 0, target.processors)};
  Lowered& lowered = kernel.lowered;
  const std::size_t main = main_nest(lowered);
  const std::vector<Nest> nests = std::exchange(lowered.nests, {});
  std::vector<Schedule> schedules;
  const auto add = [&](const Nest& nest, const Schedule& chosen) {
    lowered.nests.push_back(nest);
    schedules.push_back(chosen);
  };
  // A helper gets the best schedule that needs no helpers in its turn.
  const auto add_helper = [&](Nest helper) {
    mark_preparation(lowered, helper);
    const Candidates candidates = ranked_schedules(lowered, helper, target);
    add(helper, std::ranges::find_if_not(candidates, is_split)->schedule);
  };
  for (std::size_t i = 0; i < nests.size(); ++i) {
    Nest nest = nests[i];
    const Schedule chosen = i == main ? schedule : ranked_schedules(lowered, nest, target)[0].schedule;
    if (target.is_gpu() && chosen.pack)
      std::ranges::for_each(repack_operands(lowered, nest, chosen), add_helper);
    if (!target.is_gpu())
      std::ranges::for_each(cpu_operand_copies(lowered, nest, chosen, target), add_helper);
    const Nest total = chosen.split ? split(lowered, nest, chosen) : Nest();
    if (chosen.split) mark_preparation(lowered, nest);
    add(nest, chosen);
    if (chosen.split) add_helper(total);
  }
  (target.is_gpu() ? emit_cuda : emit_cpu)(kernel, schedules);
  return kernel;
}

}  // namespace kprof::gen
