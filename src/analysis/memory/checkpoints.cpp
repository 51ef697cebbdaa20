#include "analysis/memory/checkpoints.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/autograd.h"
#include "core/lists.h"
#include "core/text.h"

// Checkpointing takes the activations inside a module's call off the curve, from the end of that call until
// the backward pass first needs one of them. The new peak is the highest point of what is left.

namespace kprof {
namespace {

/// Only the modules with the most activations are tried, each in one sweep over the step.
constexpr std::size_t most_candidates = 64;
/// A call's input is looked for among so many earlier blocks.
constexpr std::ptrdiff_t most_blocks_back = 64;

struct ModuleCall {
  std::vector<const Block*> kept;  ///< Its activations that a backward pass frees.
  const Block* first = nullptr;
  const Block* output = nullptr;
};

/// Of two blocks that outlive an op, the later op's is the result, and of one op's the larger.
bool is_likelier_result(const Block& later, const Block* earlier) {
  return !earlier || later.op != earlier->op || later.bytes >= earlier->bytes;
}

struct Candidate {
  std::string module;
  std::set<SpanId> calls;
  std::map<Nanoseconds, Total> changes;  ///< To the curve, from each time on.
  Total bytes = 0;
};

/// Each part of a path, without the number in a list's "3" or in the profiler's "Block_3".
std::vector<std::string_view> kinds_in(std::string_view path) {
  return transformed(split(path, '.'), [](std::string_view part) {
    const std::string_view kind = part.substr(0, part.find_last_not_of("0123456789") + 1);
    return kind.empty() || kind.ends_with('_') ? kind : part;
  });
}

/// Two paths of the same kinds, with a `*` for each number in which they differ.
std::string pattern_of(std::string_view one, std::string_view other) {
  const std::array parts{split(one, '.'), split(other, '.'), kinds_in(other)};
  std::string pattern;
  for (std::size_t i = 0; i < parts[0].size(); ++i)
    pattern +=
        fmt::format("{}{}", i > 0 ? "." : "",
                    parts[0][i] == parts[1][i] ? std::string(parts[0][i]) : fmt::format("{}*", parts[2][i]));
  return pattern;
}

class CheckpointFinder {
 public:
  CheckpointFinder(const Analysis& analysis, const Blocks& blocks, std::span<const MemoryMoment> moments)
      : analysis_(analysis), blocks_(blocks), moments_(moments) {
    for (const Block& block : blocks) {
      if (block.stage != ProgramStage::recompute) continue;
      std::string_view path = block.site->module;
      while (has_checkpoints_.insert(path).second) path = path.substr(0, path.rfind('.'));
    }
  }

  std::optional<Checkpoint> best() const {
    std::map<std::vector<std::string_view>, Candidate> by_kinds;
    for (const auto& [span, call] : module_calls())
      add(by_kinds[kinds_in(analysis_.trace.name_of(span))], span, call);
    auto candidates = transformed(by_kinds, [](const auto& entry) { return &entry.second; });
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::bytes);
    candidates.resize(std::min(candidates.size(), most_candidates));

    // Of two that leave the same peak, the one that drops less has less to compute again.
    const Candidate* best = nullptr;
    const Total before = peak_with({});
    Total lowest = before;
    for (const Candidate* candidate : candidates) {
      if (const Total peak = peak_with(*candidate); peak < before && peak <= lowest)
        std::tie(best, lowest) = std::pair(candidate, peak);
    }
    if (!best) return std::nullopt;
    Checkpoint result{best->module, std::ssize(best->calls), lowest};
    add_times(result, best->calls);
    return result;
  }

 private:
  std::map<SpanId, ModuleCall> module_calls() const {
    std::map<SpanId, ModuleCall> calls;
    for (const MemoryMoment& moment : moments_) {
      if (moment.change != MemoryMoment::Change::allocation) continue;
      const Block& block = blocks_[moment.block];
      if (block.stage != ProgramStage::forward) continue;
      const bool is_kept = block.freeing_op != absent &&
                           is_autograd_node(analysis_.trace.name_of(spans_.outermost(block.freeing_op)));
      for (SpanId span = block.module_call; span != absent; span = spans_.parent(span)) {
        ModuleCall& call = calls[span];
        if (!call.first) call.first = &block;
        if (block.life.end <= spans_[span].end) continue;
        if (is_likelier_result(block, call.output)) call.output = &block;
        if (is_kept) call.kept.push_back(&block);
      }
    }
    return calls;
  }

  /// The last result before the call. Null if that is from before the trace.
  const Block* input_of(const ModuleCall& call) const {
    const Block* input = nullptr;
    for (const Block& block :
         std::span(call.first - std::min(call.first - blocks_.data(), most_blocks_back), call.first)) {
      if (block.life.end >= call.first->life.start && is_likelier_result(block, input)) input = &block;
    }
    return input;
  }

  void add(Candidate& candidate, SpanId span, const ModuleCall& call) const {
    Total bytes = 0;
    Interval backward{max_time, -max_time};
    for (const Block* block : call.kept) {
      if (block == call.output) continue;
      bytes += block->bytes;
      backward = {std::min(backward.start, spans_[spans_.outermost(block->freeing_op)].start),
                  std::max(backward.end, block->life.end)};
    }
    const std::string_view path = analysis_.trace.name_of(span);
    if (bytes == 0 || has_checkpoints_.contains(path)) return;
    candidate.module = candidate.calls.empty() ? std::string(path) : pattern_of(candidate.module, path);
    candidate.calls.insert(span);
    candidate.bytes += bytes;
    candidate.changes[spans_[span].end] -= bytes;
    candidate.changes[backward.start] += bytes;
    if (const Block* input = input_of(call); input && input->life.end < backward.end) {
      candidate.changes[input->life.end] += input->bytes;
      candidate.changes[backward.end] -= input->bytes;
    }
  }

  Total peak_with(const Candidate& candidate) const {
    Total peak = 0;
    Total change = 0;
    Total allocated = 0;
    auto next = candidate.changes.begin();
    for (const MemoryMoment& moment : moments_) {
      for (; next != candidate.changes.end() && next->first < moment.time; ++next) {
        change += next->second;
        peak = std::max(peak, allocated + change);
      }
      allocated = moment.allocated;
      peak = std::max(peak, allocated + change);
    }
    return peak;
  }

  void add_times(Checkpoint& checkpoint, const std::set<SpanId>& module_calls) const {
    for (const Call& call : analysis_.calls) {
      if (call.step != moments_.front().step || call.place.thread == absent) continue;
      checkpoint.step_time += call.duration;
      SpanId span = spans_.innermost(Span::Kind::module, {analysis_.thread_of(call), call.place.time});
      while (span != absent && !module_calls.contains(span)) span = spans_.parent(span);
      if (span != absent) checkpoint.recomputed_time += call.duration;
    }
  }

  const Analysis& analysis_;
  const SpanIndex& spans_ = analysis_.spans.value();
  const Blocks& blocks_;
  std::span<const MemoryMoment> moments_;
  std::set<std::string_view> has_checkpoints_;  // the modules in which something already runs twice
};

}  // namespace

std::optional<Checkpoint> best_checkpoint(const Analysis& analysis, const Blocks& blocks,
                                          std::span<const MemoryMoment> moments) {
  return CheckpointFinder(analysis, blocks, moments).best();
}

}  // namespace kprof
