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
  return nests.rend() - std::ranges::max_element(nests.rbegin(), nests.rend(), {}, &Nest::work) - 1;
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

Candidates ranked_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates = (target.is_gpu() ? cuda_schedules : cpu_schedules)(lowered, nest, target);
  keep_nearest(candidates, &Schedule::tile_n, nest.columns, lowered);
  keep_nearest(candidates, &Schedule::tile_m, nest.rows, lowered);
  keep_nearest(candidates, &Schedule::tile_k, nest.depth, lowered);
  std::ranges::stable_sort(candidates, {}, &Candidate::cost);
  return candidates;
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
  for (const int keep_stages : {0, 1}) {
    const Lowered lowered = lower(program, keep_stages != 0);
    if (lowered.nests.empty()) return {Candidate()};
    if (std::exchange(nests_when_inlined, lowered.nests.size()) == lowered.nests.size()) break;
    const Nest& main = lowered.nests[main_nest(lowered)];
    double others = 0;
    for (const Nest& nest : lowered.nests)
      others += &nest == &main ? 0 : ranked_schedules(lowered, nest, target)[0].cost;
    for (auto [schedule, cost] : ranked_schedules(lowered, main, target)) {
      schedule.keep_stages = keep_stages;
      all.push_back({schedule, cost + others});
    }
  }
  std::ranges::stable_sort(all, {}, &Candidate::cost);
  return all;
}

Kernel generate(const Program& program, const Target& target, const Schedule& schedule) {
  Kernel kernel{program, target, schedule, lower(program, schedule.keep_stages != 0)};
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
    Buffer& copy = lowered.buffers[helper.buffer];
    helper.prepares = copy.use == Buffer::Use::scratch && !helper.term &&
                      std::ranges::all_of(find_all(helper.value, Op::load), [&](const Expr& read) {
                        return lowered.buffers[read->id].is_constant;
                      });
    copy.is_constant = helper.prepares;
    const Candidates candidates = ranked_schedules(lowered, helper, target);
    add(helper, std::ranges::find_if_not(candidates, is_split)->schedule);
  };
  for (std::size_t i = 0; i < nests.size(); ++i) {
    Nest nest = nests[i];
    const Schedule chosen = i == main ? schedule : ranked_schedules(lowered, nest, target)[0].schedule;
    if (target.is_gpu() && chosen.pack)
      std::ranges::for_each(repack_operands(lowered, nest, chosen.main_loop()), add_helper);
    const Nest total = chosen.split ? split_reduction(lowered, nest, part_depth(nest, chosen)) : Nest();
    add(nest, chosen);
    if (chosen.split) add_helper(total);
  }
  (target.is_gpu() ? emit_cuda : emit_cpu)(kernel, schedules);
  return kernel;
}

}  // namespace kprof::gen
