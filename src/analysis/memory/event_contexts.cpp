#include "analysis/memory/event_contexts.h"

#include <algorithm>

#include "analysis/attribution/contexts.h"
#include "analysis/steps/steps.h"
#include "core/lists.h"

namespace kprof {
namespace {

/// What the program called, where the innermost op is only `aten::empty`. An op around a module's call, or an
/// autograd node, stands for too much.
SpanId op_called(const OpTree& ops, Place place, SpanId module_call) {
  SpanId op = ops.innermost(Span::Kind::op, place);
  while (op != absent && !ops.is_node(op)) {
    const SpanId parent = ops.parent(op);
    if (parent == absent || ops.is_node(parent)) break;
    if (module_call != absent && ops[parent].start < ops[module_call].start) break;
    op = parent;
  }
  return op;
}

std::int64_t number_of(const Step* step) { return step ? step->number : absent; }

/// Autograd's nodes are of one pass until a forward op, an update or another step comes between them.
std::vector<BackwardPass> passes_of(const TrainingLoop& loop, const Steps& steps) {
  std::vector<BackwardPass> passes;
  for (const Interval& node : loop.backward) {
    const std::int64_t step = number_of(steps.at({loop.threads.front(), node.start}));
    const auto goes_on = [&](const BackwardPass& pass) {
      const Interval gap{pass.end, node.start};
      return pass.step == step && starting_in(loop.forward, gap).empty() &&
             starting_in(loop.updates, gap).empty();
    };
    if (passes.empty() || !goes_on(passes.back())) passes.push_back({node, step});
    passes.back().end = node.end;
  }
  return passes;
}

/// When the model first runs.
Nanoseconds end_of_set_up(const OpTree& ops, const TrainingLoop& loop) {
  Nanoseconds end = max_time;
  for (const auto* work : {&loop.forward, &loop.backward, &loop.updates}) {
    if (!work->empty()) end = std::min(end, work->front().start);
  }
  for (const ThreadId thread : loop.threads) {
    if (const auto modules = ops.in_order(Span::Kind::module, thread); !modules.empty())
      end = std::min(end, ops[modules.front()].start);
    const auto all = ops.in_order(Span::Kind::op, thread);
    const auto first =
        std::ranges::find_if(all, [&](SpanId op) { return is_matrix_work(ops.family_of(op)); });
    if (first != all.end()) end = std::min(end, ops[ops.outermost(*first)].start);
  }
  return end;
}

ProgramStage stage_of(Direction direction, bool runs_model) {
  switch (direction) {
    case Direction::none: return ProgramStage::update;
    case Direction::backward: return ProgramStage::backward;
    case Direction::recompute: return ProgramStage::recompute;
    case Direction::forward: break;
  }
  return runs_model ? ProgramStage::forward : ProgramStage::unknown;
}

bool is_backward(ProgramStage stage) {
  return stage == ProgramStage::backward || stage == ProgramStage::recompute;
}

}  // namespace

EventContexts contexts_by_spans(std::span<const MemoryEvent> events, const Trace& trace, const OpTree& ops,
                                const TrainingLoops& loops, const Steps& steps, bool is_set_up) {
  const TrainingLoop& loop = loops.by_process().at(trace.process_of(events.front().thread));
  EventContexts result{.backward_passes = passes_of(loop, steps),
                       .updates = loop.updates,
                       .end_of_set_up = is_set_up ? -max_time : end_of_set_up(ops, loop)};
  const auto has_modules = [&](ThreadId thread) { return !ops.in_order(Span::Kind::module, thread).empty(); };
  const bool all_ops_run_model = !loop.trains() && std::ranges::none_of(loop.threads, has_modules);

  const std::vector<Context> contexts =
      contexts_at(transformed(events, [](const MemoryEvent& e) { return Place{e.thread, e.time}; }), trace,
                  ops, loops, steps);
  for (std::size_t i = 0; i < events.size(); ++i) {
    const Place place{events[i].thread, events[i].time};
    const SpanId module_call = ops.innermost(Span::Kind::module, place);
    const SpanId op = op_called(ops, place, module_call);
    const bool runs_model =
        module_call != absent ||
        (op != absent && (all_ops_run_model || loops.is_differentiated(ops.outermost(op))));
    const ProgramStage stage = place.time < result.end_of_set_up
                                   ? ProgramStage::set_up
                                   : stage_of(contexts[i].direction, runs_model);
    const Step* step = steps.at(place);
    result.of_events.push_back(
        {{op == absent ? StringId::empty : ops[op].name, contexts[i].module, contexts[i].source, stage},
         op,
         module_call,
         number_of(step),
         step ? step->phase : Phase::none});
  }
  return result;
}

// A step ends where a forward pass follows an update. Plain SGD allocates nothing, so in a history without
// updates it ends with each backward pass.
EventContexts contexts_by_stacks(std::span<const MemoryEvent> events, const Trace& trace) {
  const auto caller_of = [&](const MemoryEvent& e) {
    return e.caller == absent ? Caller() : trace.callers[e.caller];
  };
  const auto history_has = [&](ProgramStage stage) {
    return std::ranges::any_of(events, [&](const MemoryEvent& event) {
      return event.time >= trace.origin && event.bytes > 0 && caller_of(event).stage == stage;
    });
  };
  const ProgramStage last_stage =
      history_has(ProgramStage::update) ? ProgramStage::update : ProgramStage::backward;
  const bool trains = history_has(ProgramStage::backward);

  EventContexts result{.end_of_set_up = -max_time};
  ProgramStage previous = ProgramStage::unknown;
  std::int64_t step = absent;
  bool is_step_over = true;
  for (const MemoryEvent& event : events) {
    const Caller caller = caller_of(event);
    if (trains && event.time >= trace.origin && event.bytes > 0) {
      if (caller.stage == ProgramStage::forward && std::exchange(is_step_over, false)) ++step;
      is_step_over |= caller.stage == last_stage;
    }
    result.of_events.push_back({caller, absent, absent, step, step == absent ? Phase::none : Phase::train});

    const Interval now{event.time, event.time};
    if (is_backward(caller.stage)) {
      if (!is_backward(previous)) result.backward_passes.push_back({now, step});
      result.backward_passes.back().end = event.time;
    } else if (caller.stage == ProgramStage::update) {
      if (previous != ProgramStage::update) result.updates.push_back(now);
      result.updates.back().end = event.time;
    }
    if (caller.stage != ProgramStage::unknown) previous = caller.stage;
  }
  return result;
}

}  // namespace kprof
