#include "analysis/steps/serving_steps.h"

#include <algorithm>

#include "analysis/plain_products.h"
#include "core/lists.h"
#include "core/statistics.h"
#include "core/text.h"
#include "ops/kernels/layer_kernel.h"

namespace kprof {
namespace {

struct MarkedStep : Interval {
  StepMark mark;
  std::vector<const Call*> calls;
};

/// Marks inside another are of the same step. Frames count only where the engine has no ranges of its own.
std::vector<MarkedStep> outermost_marks(const Trace& trace, std::span<const SpanId> ranges) {
  const PerName<StepMark> marks(trace.strings, [](std::string_view name) { return *read_step_mark(name); });
  const bool has_only_frames =
      std::ranges::all_of(ranges, [&](SpanId id) { return marks[trace.spans[id].name].is_frame; });
  std::vector<MarkedStep> steps;
  for (const SpanId id : ranges) {
    const Span& span = trace.spans[id];
    const StepMark mark = marks[span.name];
    if (mark.is_frame && !has_only_frames) continue;
    if (steps.empty() || place_of(span).time > steps.back().end) {
      steps.push_back({{span.start, span.end}, mark});
      continue;
    }
    StepMark& outer = steps.back().mark;
    if (mark.detail() > outer.detail()) outer = mark;
    outer.engine = mark.engine;  // SGLang can be patched to add vLLM's marks around its own
  }
  return steps;
}

/// An engine may sample after its mark has ended, so a step has all that is launched before the next one. The
/// last step reaches no further than the others usually do.
void take_calls(const CallTable& table, std::int64_t process, std::vector<MarkedStep>& steps) {
  std::vector<Nanoseconds> pauses;
  for (std::size_t i = 1; i < steps.size(); ++i) pauses.push_back(steps[i].start - steps[i - 1].end);
  const Total reach = Total{steps.back().end} + (pauses.empty() ? 0 : median(pauses));
  for (const Call& call : table.calls) {
    if (table.trace.process_of(table.thread_of(call)) != process || call.place.time > reach) continue;
    const MarkedStep* begun = last_begun(steps, call.place.time);
    if (!begun) continue;
    MarkedStep& step = steps[begun - steps.data()];
    step.calls.push_back(&call);
    step.end = std::max(step.end, call.place.time);
  }
}

/// Finds the tokens of a step whose mark does not tell them.
class TokenCounter {
 public:
  TokenCounter(const CallTable& table, const OpTree& ops) : trace_(table.trace), ops_(ops) {}

  struct Seen {
    std::optional<std::int64_t> tokens;
    bool attends_in_graph = false;
  };

  /// A kernel that writes the cache has a block for each token, and a layer's products have a row for each.
  /// While decoding, so has what samples.
  Seen in(const MarkedStep& step) {
    constexpr int products_of_a_layer = 4;
    std::map<std::int64_t, int> products_by_rows;
    std::optional<std::int64_t> sampled;
    for (const Call* call : step.calls) {
      for (const LaunchId id : call->launches) {
        const Activity& kernel = trace_.activities[id];
        if (has_block_per_token_[kernel.name] && kernel.geometry.grid[0] > 0)
          return {kernel.geometry.grid[0], kernel.in_graph};
      }
      if (call->op == absent) continue;
      if (const auto product = products_.of(call->op)) ++products_by_rows[*(sampled = product->m)];
      const Tensor* logits = trace_.op_call(ops_[call->op]).first_tensor();
      if (logits && logits->rank() == 2 && ops_.name_of(call->op) == "aten::argmax")
        sampled = logits->shape[0];
    }
    if (!products_by_rows.empty() && greatest(products_by_rows).second >= products_of_a_layer)
      return {greatest(products_by_rows).first};
    return {step.mark.decodes && !step.mark.prefills ? sampled : std::nullopt};
  }

 private:
  const Trace& trace_;
  const OpTree& ops_;
  const PerName<bool> has_block_per_token_{
      trace_.strings, [](std::string_view name) { return layer_kernel(name).has_block_per_token; }};
  PlainProducts products_{trace_, ops_};
};

/// Fills in what the mark leaves out.
void settle(StepMark& mark, TokenCounter::Seen seen) {
  auto& [prefill, decode] = mark.batch;
  if (!seen.tokens) return;
  // A graph pads its batch to less than twice the size. Far more tokens are the rest of a long prompt.
  if (mark.may_hide_prefill && !mark.prefills && *seen.tokens > 2 * decode.count + 8) {
    prefill = {1, std::nullopt};
    decode = {decode.count - 1, decode.count - 1};
    mark.prefills = true;
    mark.decodes = decode.count > 0;
  }
  // Engines put attention into a graph only to decode.
  if (!mark.prefills && !mark.decodes) {
    mark.decodes = seen.attends_in_graph;
    (mark.decodes ? prefill : decode).tokens = 0;
  }
  if (!prefill.tokens && decode.tokens)
    prefill.tokens = std::max(*seen.tokens - *decode.tokens, prefill.count);
  if (!decode.tokens && prefill.tokens)
    decode.tokens = std::max(*seen.tokens - *prefill.tokens, decode.count);
  if (mark.is_frame && decode.tokens) decode.count = *decode.tokens;
}

Phase phase_of(const StepMark& mark) {
  if (mark.prefills) return mark.decodes ? Phase::mixed : Phase::prefill;
  return mark.decodes ? Phase::decode : Phase::none;
}

bool is_language_model(std::string_view module) {
  return std::ranges::any_of(std::array{"ForCausalLM", "LMHeadModel", "ForConditionalGeneration"},
                             [&](const char* kind) { return contains(module, kind); });
}

/// The indices of the first look-up that a language model makes in the step: a row of tokens for each
/// request.
const Tensor* tokens_in(const Step& step, const Trace& trace, const OpTree& ops, ThreadId thread) {
  constexpr int most_ops_before = 64;
  const std::span<const SpanId> all = ops.in_order(Span::Kind::op, thread);
  const auto first = std::ranges::lower_bound(all, step.start, {}, [&](SpanId id) { return ops[id].start; });
  for (auto op = first; op != all.end() && op - first < most_ops_before && ops[*op].start < step.end; ++op) {
    const OpCall call = trace.op_call(ops[*op]);
    if (call.name != "aten::embedding" || !call.arguments || call.arguments->items.size() < 2) continue;
    const SpanId module = ops.innermost(Span::Kind::module, place_of(ops[*op]));
    const auto* indices = std::get_if<Tensor>(&call.arguments->items[1].value);
    const bool is_batch = indices && indices->rank() == 2 && std::ranges::min(indices->shape) > 0 &&
                          std::ranges::max(indices->shape) <= INT32_MAX;
    return is_batch && module != absent && is_language_model(ops.name_of(ops.outermost(module))) ? indices
                                                                                                 : nullptr;
  }
  return nullptr;
}

}  // namespace

std::vector<Step> steps_of_engine(const CallTable& table, const OpTree& ops, std::span<const SpanId> ranges) {
  std::vector<MarkedStep> marked = outermost_marks(table.trace, ranges);
  if (marked.empty()) return {};
  take_calls(table, table.trace.process_of(ops[ranges.front()].thread), marked);
  TokenCounter counter(table, ops);
  std::vector<Step> steps;
  for (MarkedStep& step : marked) {
    if (step.mark.is_idle() || step.calls.empty()) continue;
    if (!step.mark.batch.tokens() || step.mark.may_hide_prefill) settle(step.mark, counter.in(step));
    steps.push_back({step, std::ssize(steps), phase_of(step.mark)});
    steps.back().engine = step.mark.engine;
    steps.back().batch = step.mark.batch;
  }
  return steps;
}

void mark_generation(std::vector<Step>& steps, const Trace& trace, const OpTree& ops,
                     const TrainingLoop& loop) {
  std::vector<Step> marked = steps;
  for (Step& step : marked) {
    for (const ThreadId thread : loop.threads) {
      const Tensor* tokens = tokens_in(step, trace, ops, thread);
      if (!tokens) continue;
      step.engine = Engine::transformers;
      step.phase = tokens->shape[1] == 1 ? Phase::decode : Phase::prefill;
      Requests& requests = step.phase == Phase::decode ? step.batch.decode : step.batch.prefill;
      requests.count = tokens->shape[0];
      requests.tokens = tokens->shape[0] * tokens->shape[1];
    }
  }
  if (std::ranges::count(marked, Phase::decode, &Step::phase) > 0) steps = std::move(marked);
}

}  // namespace kprof
