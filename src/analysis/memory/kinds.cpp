#include "analysis/memory/kinds.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

using enum MemoryKind;

/// The parameters of one size, each by its module.
struct SameSize {
  std::vector<std::string_view> modules;
  std::size_t matched = 0;
};
using Parameters = std::map<std::int64_t, SameSize>;

/// A GPU's allocator rounds sizes up to 512 bytes, and leaves up to a MiB at the end of a large block.
SameSize* of_size(Parameters& parameters, std::int64_t bytes, bool is_on_gpu) {
  constexpr std::int64_t mebibyte = 1 << 20;
  const auto larger = parameters.upper_bound(bytes);
  if (larger == parameters.begin()) return nullptr;
  auto& [size, same] = *std::prev(larger);
  const std::int64_t slack = bytes > mebibyte ? mebibyte : 511;
  return size == bytes || (is_on_gpu && bytes - size <= slack) ? &same : nullptr;
}

/// The position of the one tensor that is no weight, for the ops whose other tensors all are.
std::optional<std::size_t> position_of_input(std::string_view op) {
  constexpr std::array input_first{"linear",     "prelu",      "layer_norm",   "rms_norm",
                                   "group_norm", "batch_norm", "instance_norm"};
  if (!consume_prefix(op, "aten::")) return std::nullopt;
  if (op == "embedding" || op == "addmm") return 1;
  if (op.starts_with("conv") && op.ends_with('d') && !contains(op, "backward")) return 0;
  return std::ranges::count(input_first, op) > 0 ? std::optional<std::size_t>(0) : std::nullopt;
}

/// What ops take as weights, in the first call of each module.
Parameters weights_in_arguments(const Trace& trace, const OpTree& ops) {
  const PerName<std::optional<std::size_t>> input_of(trace.strings, position_of_input);
  Parameters found;
  std::map<StringId, SpanId> first_calls;
  for (const ThreadId thread : trace.threads.ids()) {
    Nanoseconds busy_until = -max_time;
    for (const SpanId id : ops.in_order(Span::Kind::op, thread)) {
      const Span& op = ops[id];
      const std::optional<std::size_t> input = input_of[op.name];
      if (!input || op.arguments == absent || op.start < busy_until) continue;
      busy_until = op.end;
      const SpanId call = ops.innermost(Span::Kind::module, place_of(op));
      if (call != absent && first_calls.try_emplace(ops[call].name, call).first->second != call) continue;
      const std::vector<Argument>& arguments = trace.arguments[op.arguments].items;
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        const auto* tensor = std::get_if<Tensor>(&arguments[i].value);
        if (!tensor || i == *input) continue;
        const double bytes = std::accumulate(tensor->shape.begin(), tensor->shape.end(),
                                             1.0 * size_of(tensor->dtype), std::multiplies());
        if (bytes > 0 && bytes < 0x1p50)
          found[static_cast<std::int64_t>(bytes)].modules.push_back(call == absent ? "" : ops.name_of(call));
      }
    }
  }
  return found;
}

/// The gradients that are live at one time stand for the weights that are trained.
Parameters trained_weights(const Blocks& blocks) {
  Parameters found;
  Nanoseconds first_free = max_time;
  for (const Block& block : blocks) {
    if (block.kind != gradients || block.life.start >= first_free) continue;
    first_free = std::min(first_free, block.life.end);
    found[block.bytes].modules.push_back(block.site->module);
  }
  return found;
}

/// Data can have the size of a weight. So there must be blocks for most sizes, which last as long as the
/// model runs.
std::vector<std::pair<Block*, std::string_view>> find_weights(Blocks& blocks, Parameters wanted,
                                                              bool is_on_gpu) {
  Nanoseconds last_use = -max_time;
  for (const Block& block : blocks) {
    if (block.stage == ProgramStage::forward) last_use = block.life.start;
  }
  std::vector<std::pair<Block*, std::string_view>> found;
  for (Block& block : blocks) {
    if (block.stage != ProgramStage::set_up || block.life.end <= last_use) continue;
    if (SameSize* same = of_size(wanted, block.bytes, is_on_gpu);
        same && same->matched < same->modules.size())
      found.emplace_back(&block, same->modules[same->matched++]);
  }
  const auto sizes =
      std::ranges::count_if(wanted, [](const auto& entry) { return entry.second.matched > 0; });
  if (2 * sizes <= std::ssize(wanted)) found.clear();
  return found;
}

void move_to(Block& block, std::string_view module) {
  block.site =
      std::make_shared<const MemorySite>(MemorySite{std::string(module), block.site->op, block.site->source});
}

MemoryKind kind_in_forward(const Block& block, const std::vector<BackwardPass>& passes) {
  const auto later = starting_in(passes, {block.life.start, max_time});
  const bool is_trained = !later.empty() && later.front().step == block.step;
  if (block.is_freed_by_its_op) return temporaries;
  // What outlives a later step's backward pass, as DDP's buckets do, is not kept for one.
  const auto is_outlived = [&](const BackwardPass& pass) {
    return pass.step > block.latest_step && pass.end < block.life.end;
  };
  if (block.latest_step != absent && std::ranges::any_of(starting_in(passes, block.life), is_outlived))
    return other;
  if (block.stage == ProgramStage::forward)
    return is_trained && block.life.end < later.front().start ? temporaries : activations;
  // Whoever allocated it, a backward pass that frees it is what it was kept for.
  const BackwardPass* last = last_begun(passes, block.life.end);
  return last && last->holds(block.life.end) && last->start > block.life.start ? activations : other;
}

}  // namespace

MemoryKind kind_of(const Block& block, const EventContexts& contexts) {
  const auto outlives = [&](const auto& intervals) {
    const auto* around = last_begun(intervals, block.life.start);
    return around && around->holds(block.life.start) && block.life.end > around->end;
  };
  switch (block.stage) {
    case ProgramStage::set_up: return block.life.start >= contexts.end_of_set_up ? weights : other;
    case ProgramStage::update: return outlives(contexts.updates) ? optimizer_state : temporaries;
    case ProgramStage::backward: return outlives(contexts.backward_passes) ? gradients : temporaries;
    case ProgramStage::recompute: return block.is_freed_by_its_op ? temporaries : activations;
    case ProgramStage::forward:
    case ProgramStage::unknown: break;
  }
  return kind_in_forward(block, contexts.backward_passes);
}

void match_parameters(Blocks& blocks, bool is_on_gpu, const Trace& trace, const OpTree& ops) {
  Parameters trained = trained_weights(blocks);
  const auto is_unclaimed = [](const Block& block) {
    return block.stage == ProgramStage::set_up && block.kind == other;
  };
  if (std::ranges::count(blocks, weights, &Block::kind) == 0 && std::ranges::any_of(blocks, is_unclaimed)) {
    Parameters all = weights_in_arguments(trace, ops);
    for (const auto& [bytes, gradients_of_size] : trained) {
      SameSize* known = of_size(all, bytes, is_on_gpu);
      std::vector<std::string_view>& modules = (known ? *known : all[bytes]).modules;
      std::multiset<std::string_view> listed(modules.begin(), modules.end());
      for (const std::string_view module : gradients_of_size.modules) {
        const bool is_listed = !listed.extract(module).empty();
        if (!is_listed && modules.size() < gradients_of_size.modules.size()) modules.push_back(module);
      }
    }
    for (const auto& [block, module] : find_weights(blocks, std::move(all), is_on_gpu)) {
      block->kind = weights;
      move_to(*block, module);
    }
  }
  // Each weight has as many states as any other, so taking turns gives each module its part.
  for (Block& block : blocks) {
    if (block.kind != optimizer_state || !block.site->module.empty()) continue;
    if (SameSize* same = of_size(trained, block.bytes, is_on_gpu))
      move_to(block, same->modules[same->matched++ % same->modules.size()]);
  }
}

}  // namespace kprof
