#include <algorithm>
#include <unordered_map>

#include "analysis/memory/kinds.h"
#include "analysis/passes.h"
#include "core/lists.h"

namespace kprof {
namespace {

using Generations = std::vector<LiveBlocks::Generation>;
using Change = MemoryMoment::Change;

/// Ties the frees of one allocator to its allocations, by their addresses.
class Ledger {
 public:
  Ledger(const StringPool& strings, const Generations& inherited) : strings_(strings) {
    for (const LiveBlocks::Generation& generation : inherited) {
      for (const Block& block : *generation) open(block);
    }
    allocator_.inherited = allocator_.blocks.size();
  }

  void add(const MemoryEvent& event, const EventContext& context) {
    now_ = {event.time, event.allocated, event.reserved, context.step, absent, context.phase};
    if (context.step != absent) latest_step_ = context.step;
    if (event.has_failed) {
      note(Change::failure, allocator_.blocks.add(block_of(event, context, event.time)));
    } else if (event.address == absent) {  // the allocator was not watched for a while
      while (!live_.empty()) note(Change::free, close(live_.begin()->first));
    } else if (event.bytes > 0) {
      if (live_.contains(event.address)) note(Change::free, close(event.address));
      note(Change::allocation, open(block_of(event, context, max_time)));
    } else {
      const BlockId id = live_.contains(event.address) ? close(event.address) : absent;
      if (id != absent) tell_who_freed(allocator_.blocks[id], context);
      note(Change::free, id);
    }
  }

  Allocator finish() && { return std::move(allocator_); }

 private:
  Block block_of(const MemoryEvent& event, const EventContext& context, Nanoseconds end) {
    const auto site = cached(sites_, {context.op, context.module, context.source}, [&] {
      return std::make_shared<const MemorySite>(MemorySite{std::string(strings_[context.module]),
                                                           std::string(strings_[context.op]),
                                                           std::string(strings_[context.source])});
    });
    return {.site = site,
            .address = event.address,
            .bytes = event.bytes,
            .life = {event.time, end},
            .step = context.step,
            .latest_step = latest_step_,
            .stage = context.stage,
            .op = context.op_span,
            .module_call = context.module_call};
  }

  BlockId open(const Block& block) { return live_[block.address] = allocator_.blocks.add(block); }

  BlockId close(std::int64_t address) {
    const BlockId id = live_.extract(address).mapped();
    allocator_.blocks[id].life.end = now_.time;
    return id;
  }

  void tell_who_freed(Block& block, const EventContext& context) const {
    block.freeing_op = context.op_span;
    block.is_freed_by_its_op = context.op != StringId::empty && context.op_span == block.op &&
                               strings_[context.op] == block.site->op;
  }

  void note(Change change, BlockId block) {
    now_.change = change;
    now_.block = block;
    allocator_.moments.push_back(now_);
  }

  const StringPool& strings_;
  Allocator allocator_;
  MemoryMoment now_;
  std::int64_t latest_step_ = absent;
  std::unordered_map<std::int64_t, BlockId> live_;
  std::map<Caller, std::shared_ptr<const MemorySite>> sites_;
};

/// The blocks that are live at `time`. A generation that is as it was is shared.
Generations survivors(const Blocks& blocks, const Generations& inherited, Nanoseconds time) {
  Generations result;
  const auto is_live = [&](const Block& block) { return block.life.start <= time && block.life.end > time; };
  const auto keep = [&](std::span<const Block> generation) {
    std::vector<Block> kept;
    for (const Block& block : generation) {
      if (is_live(block))
        kept.push_back({block.site,
                        block.address,
                        block.bytes,
                        {block.life.start, max_time},
                        block.step,
                        block.latest_step,
                        block.stage,
                        block.kind});
    }
    if (!kept.empty()) result.push_back(std::make_shared<const std::vector<Block>>(std::move(kept)));
  };
  std::span<const Block> rest = blocks;
  for (const LiveBlocks::Generation& old : inherited) {
    const std::span<const Block> now = rest.first(old->size());
    const auto is_same = [&](const Block& a, const Block& b) { return is_live(a) && a.site == b.site; };
    std::ranges::equal(now, *old, is_same) ? result.push_back(old) : keep(now);
    rest = rest.subspan(old->size());
  }
  keep(rest);
  return result;
}

/// Sizes are kept far from overflow, whatever a damaged file says.
bool is_possible(const MemoryEvent& event) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 50;
  return event.allocated >= 0 && event.allocated < most_bytes && event.reserved < most_bytes &&
         event.bytes > -most_bytes && event.bytes < most_bytes;
}

std::map<AllocatorId, std::vector<MemoryEvent>> events_by_allocator(const Trace& trace, Nanoseconds start) {
  std::map<AllocatorId, std::vector<MemoryEvent>> all;
  for (const MemoryEvent& event : trace.memory) {
    if (event.time >= start && is_possible(event))
      all[{trace.process_of(event.thread), event.device}].push_back(event);
  }
  for (auto& [id, events] : all) std::ranges::stable_sort(events, {}, &MemoryEvent::time);
  return all;
}

}  // namespace

// A stretch takes over the blocks that are live at its start, and looks into the margin after it only to see
// how long its own blocks live.
std::shared_ptr<const MemoryUse> follow_memory(const CallTable& table, const OpTree& ops,
                                               const TrainingLoops& loops, const Steps& steps, Interval owned,
                                               const Handover& before) {
  const Trace& trace = table.trace;
  if (trace.memory.empty() && !before.live_blocks) return nullptr;
  MemoryUse use{.left = before.live_blocks ? *before.live_blocks : LiveBlocks()};
  const bool was_set_up = use.left.is_set_up;
  for (const auto& [id, events] : events_by_allocator(trace, owned.start)) {
    const bool has_spans = std::ranges::count(events, ThreadId(absent), &MemoryEvent::thread) == 0;
    const EventContexts contexts = has_spans ? contexts_by_spans(events, trace, ops, loops, steps, was_set_up)
                                             : contexts_by_stacks(events, trace);
    Generations& generations = use.left.generations[id];
    Ledger ledger(trace.strings, generations);
    for (std::size_t i = 0; i < events.size(); ++i) ledger.add(events[i], contexts.of_events[i]);
    Allocator allocator = std::move(ledger).finish();

    for (Block& block : std::span(allocator.blocks).subspan(allocator.inherited))
      block.kind = kind_of(block, contexts);
    if (has_spans) match_parameters(allocator.blocks, id.second != absent, trace, ops);
    std::erase_if(allocator.moments, [&](const MemoryMoment& moment) { return moment.time > owned.end; });
    if (trace.goes_on()) generations = survivors(allocator.blocks, generations, owned.end);
    use.left.is_set_up |= contexts.end_of_set_up <= owned.end;
    if (!allocator.moments.empty()) use.allocators[id] = std::move(allocator);
  }
  return std::make_shared<const MemoryUse>(std::move(use));
}

}  // namespace kprof
