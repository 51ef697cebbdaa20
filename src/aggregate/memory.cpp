#include "aggregate/memory.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "core/lists.h"

namespace kprof {
namespace {

using Change = MemoryMoment::Change;

constexpr Nanoseconds curve_slices = 300;
constexpr std::size_t most_points_while_adding = 4096;
/// A block that is replaced in each step, such as a loss, can be there from two.
constexpr std::size_t fewest_leaking_steps = 3;

void thin_out(std::vector<MemoryLevel>& curve) {
  if (curve.size() <= 3 * curve_slices) return;
  const Nanoseconds width = (curve.back().time - curve.front().time) / curve_slices + 1;
  std::vector<MemoryLevel> kept;
  for (auto slice = curve.begin(); slice + 1 < curve.end();) {
    const auto end =
        std::ranges::upper_bound(slice + 1, curve.end() - 1, slice->time + width, {}, &MemoryLevel::time);
    const auto [lowest, highest] = std::ranges::minmax_element(slice, end, {}, &MemoryLevel::allocated);
    for (const auto point : std::set{lowest, highest, end - 1}) kept.push_back(*point);
    slice = end;
  }
  kept.push_back(curve.back());
  curve = std::move(kept);
}

Holder holder_of(const Block& block) {
  return {block.kind, block.site->module, block.site->op, block.site->source};
}

/// Reduces one allocator's moments.
class Surveyor {
 public:
  Surveyor(const Source& source, const Allocator& allocator, DeviceMemory device)
      : analysis_(source.analysis), allocator_(allocator), result_(std::move(device)) {
    for (const Block& block : std::span(allocator.blocks).first(allocator.inherited))
      known_of(block) += block.bytes;
  }

  std::optional<DeviceMemory> run(const Filter& filter) && {
    const Trace& trace = analysis_.trace;
    const std::vector<MemoryMoment>& moments = allocator_.moments;
    for (std::size_t i = 0; i < moments.size(); ++i) {
      const MemoryMoment& moment = moments[i];
      if (moment.block != absent && moment.change != Change::failure) {
        const Block& block = allocator_.blocks[moment.block];
        known_of(block) += moment.change == Change::free ? -block.bytes : block.bytes;
      }
      // A snapshot puts the blocks that are older than its history before the origin.
      const bool is_older = trace.threads.empty() && moment.time < trace.origin;
      if (!is_older &&
          filter.allows(Window{.device = result_.device, .step = moment.step, .phase = moment.phase}))
        add(i);
    }
    if (result_.curve.empty()) return std::nullopt;
    add_peak();
    add_leaks();
    thin_out(result_.curve);
    return std::move(result_);
  }

 private:
  Total& known_of(const Block& block) { return known_[static_cast<std::size_t>(block.kind)]; }

  void add(std::size_t index) {
    const MemoryMoment& moment = allocator_.moments[index];
    MemoryLevel level{moment.time - analysis_.trace.origin.value_or(0), moment.step, moment.reserved, known_};
    level.by_kind.front() = std::max<Total>(moment.allocated - level.allocated(), 0);
    const Total allocated = level.allocated();

    if (result_.curve.empty() ||
        (allocated >= result_.peak.level.allocated() && moment.change == Change::allocation)) {
      result_.peak.level = level;
      peak_ = index;
    }
    if (moment.change == Change::allocation) ++result_.later_allocations;
    if (moment.change == Change::failure) {
      result_.failure = request_at(index, level);
      result_.later_allocations = 0;
    }
    result_.reserves_more |= !result_.curve.empty() && moment.reserved > result_.most_reserved;
    merge_into(result_.most_reserved, moment.reserved);
    if (moment.step != absent)
      result_.steps[moment.step].merge({allocated, allocated, moment.reserved, moment.phase == Phase::train});
    result_.curve.push_back(level);
    if (result_.curve.size() > most_points_while_adding) thin_out(result_.curve);
    if (moment.step != absent) end_of_steps_ = index;
  }

  MemoryRequest request_at(std::size_t index, const MemoryLevel& level) const {
    const MemoryMoment& moment = allocator_.moments[index];
    if (moment.change == Change::free) return {level};
    const Block& block = allocator_.blocks[moment.block];
    return {level, holder_of(block), block.stage, block.bytes};
  }

  std::vector<const Block*> live_after(std::size_t index) const {
    ById<BlockId, bool> is_live(allocator_.blocks.size());
    std::fill_n(is_live.begin(), allocator_.inherited, true);
    for (const MemoryMoment& moment : std::span(allocator_.moments).first(index + 1)) {
      if (moment.block != absent) is_live[moment.block] = moment.change == Change::allocation;
    }
    std::vector<const Block*> live;
    for (const BlockId id : allocator_.blocks.ids()) {
      if (is_live[id]) live.push_back(&allocator_.blocks[id]);
    }
    return live;
  }

  void add_peak() {
    result_.peak = request_at(peak_, result_.peak.level);
    for (const Block* block : live_after(peak_))
      merge_into(result_.at_peak[holder_of(*block)], {block->bytes, 1});
    if (const Total older = result_.peak.level[MemoryKind::before_trace]; older > 0)
      result_.at_peak[{}] = {older};

    const std::span<const MemoryMoment> all = allocator_.moments;
    const auto is_of_other_step = [&](const MemoryMoment& moment) { return moment.step != all[peak_].step; };
    const auto first = std::ranges::find_if(all.first(peak_) | std::views::reverse, is_of_other_step).base();
    result_.checkpoint = best_checkpoint(analysis_, allocator_.blocks,
                                         {first, std::ranges::find_if(all.subspan(peak_), is_of_other_step)});
  }

  /// A leak's latest block may still be of the kind that it was made as, so kinds are ignored.
  void add_leaks() {
    std::map<Holder, std::set<std::int64_t>> steps;
    for (const Block* block : live_after(end_of_steps_)) {
      if (block->latest_step == absent) continue;
      const Holder holder{MemoryKind::other, block->site->module, block->site->op, block->site->source};
      steps[holder].insert(block->latest_step);
      result_.leaks[holder] += block->bytes;
    }
    std::erase_if(result_.leaks,
                  [&](const auto& leak) { return steps[leak.first].size() < fewest_leaking_steps; });
  }

  const Analysis& analysis_;
  const Allocator& allocator_;
  DeviceMemory result_;
  BytesByKind known_{};
  std::size_t peak_ = 0;
  std::size_t end_of_steps_ = 0;  // a program may free everything after that
};

DeviceMemory described(const Source& source, AllocatorId id) {
  const Trace& trace = source.analysis.trace;
  const bool is_snapshot = trace.threads.empty();
  DeviceMemory result{.file = source.file, .rank = trace.rank, .device = id.second};
  // On the host, PyTorch counts only the blocks that it allocates while something watches.
  result.knows_before_trace = is_snapshot ? trace.diagnostics.count(Anomaly::cut_short) == 0
                                          : id.second != absent || trace.counts_its_losses;
  result.has_clock = !is_snapshot || trace.epoch != 0;
  for (const Device& device : trace.devices) {
    if (id.second != absent && device.id == id.second && device.name != unnamed_device)
      std::tie(result.model, result.capacity) = std::pair(device.name, device.resources.memory_bytes);
  }
  for (const AllocatorState& state : trace.allocator_states) {
    if (state.device == id.second)
      result.segments = {state.segments, state.reserved, state.allocated, state.largest_free_block};
  }
  return result;
}

}  // namespace

Total MemoryLevel::allocated() const { return std::accumulate(by_kind.begin(), by_kind.end(), Total{0}); }

void StepMemory::merge(const StepMemory& later) {
  *this = {std::max(peak, later.peak), later.at_end, std::max(reserved, later.reserved), later.trains};
}

void DeviceMemory::merge(const DeviceMemory& later) {
  if (later.peak.level.allocated() >= peak.level.allocated())
    std::tie(peak, at_peak, checkpoint) = std::tie(later.peak, later.at_peak, later.checkpoint);
  reserves_more |= later.reserves_more || later.most_reserved > most_reserved;
  merge_into(most_reserved, later.most_reserved);
  append(curve, later.curve);
  thin_out(curve);
  merge_into(steps, later.steps);
  if (!later.steps.empty()) leaks = later.leaks;
  if (later.failure) failure = later.failure;
  later_allocations = later.later_allocations + (later.failure ? 0 : later_allocations);
}

std::map<std::int64_t, Total> DeviceMemory::step_ends() const {
  std::map<std::int64_t, Total> ends;
  for (const auto& [number, step] : steps) {
    if (step.trains || number != steps.rbegin()->first) ends[number] = step.at_end;
  }
  return ends;
}

// Memory that goes up and down with the batches' sizes does not grow, and nor does one jump.
std::optional<Total> DeviceMemory::growth() const {
  const std::map<std::int64_t, Total> all = step_ends();
  std::vector<std::pair<std::int64_t, Total>> ends(all.begin(), all.end());
  if (ends.size() > 3) ends.erase(ends.begin());  // the second step may still be warming up
  if (ends.size() < 3) return std::nullopt;
  const auto third = std::ssize(ends) / 3;
  const auto bytes = std::views::values(ends);
  const auto [low, high] =
      std::ranges::minmax(std::ranges::subrange(bytes.begin() + third, bytes.end() - third));
  if (std::ranges::max(bytes | std::views::take(third)) >= high ||
      std::ranges::min(bytes | std::views::reverse | std::views::take(third)) <= low ||
      std::set(bytes.begin(), bytes.end()).size() < 3)
    return std::nullopt;
  // The median of slopes across half the steps, which one odd step cannot move.
  std::vector<Total> slopes;
  for (auto from = ends.begin(), to = from + std::ssize(ends) / 2; to != ends.end(); ++from, ++to)
    slopes.push_back((to->second - from->second) / (Total{to->first} - from->first));
  std::ranges::sort(slopes);
  const Total median = slopes[(slopes.size() - 1) / 2];
  return median > 0 ? std::optional(median) : std::nullopt;
}

void Memory::add(const Source& source, const Filter& filter) {
  if (!source.analysis.memory || !filter.allows_rank(source.analysis.trace.rank)) return;
  for (const auto& [id, allocator] : source.analysis.memory->allocators) {
    if (allocator.blocks.empty() && source.analysis.trace.allocator_states.empty()) continue;
    if (auto device = Surveyor(source, allocator, described(source, id)).run(filter))
      merge_into(unfinished, {{id, *std::move(device)}});
  }
}

void Memory::finish(std::span<const Window> /*final_windows*/) {
  const bool has_gpu =
      std::ranges::any_of(unfinished, [](const auto& entry) { return entry.first.second != absent; });
  for (auto& [id, device] : std::exchange(unfinished, {})) {
    if (!has_gpu || device.device != absent) devices.push_back(std::move(device));
  }
}

void Memory::merge(const Memory& other) {
  append(devices, other.devices);
  merge_into(unfinished, other.unfinished);
}

const DeviceMemory& Memory::fullest() const {
  return *std::ranges::max_element(devices, {}, [](const DeviceMemory& device) {
    return std::pair(device.ran_out(), device.peak.level.allocated());
  });
}

}  // namespace kprof
