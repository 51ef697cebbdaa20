#include "analysis/passes.h"
#include "analysis/per_name.h"
#include "analysis/steps.h"
#include "core/autograd.h"
#include "ops/op_table.h"

namespace kprof {

void place_calls(Analysis& analysis, const SpanIndex& spans) {
  const StringPool& strings = analysis.trace.strings;
  const PerName<bool> is_node(strings, is_autograd_node);
  const PerName<bool> is_step(strings, [](std::string_view name) { return step_number(name).has_value(); });
  const PerName<bool> is_optimizer(strings,
                                   [](std::string_view name) { return name.starts_with("Optimizer."); });
  const PerName<std::string_view> classes(strings, op_class_of);
  for (Call& call : analysis.calls) {
    const Place place{call.op == absent ? call.place.thread : spans[call.op].thread, call.place.time};
    bool in_optimizer = false;
    for (Index range = spans.innermost(Span::Kind::range, place); range != absent;
         range = spans.parent(range)) {
      in_optimizer |= is_optimizer[spans[range].name];
      if (call.context.range == StringId::empty && !is_step[spans[range].name])
        call.context.range = spans[range].name;
    }
    if (call.op == absent) continue;
    call.op_class = classes[spans[call.op].name];
    call.caller = spans[spans.outermost(call.op)].name;
    call.context.direction = in_optimizer ? Direction::none : Direction::forward;
    for (Index op = call.op; op != absent; op = spans.parent(op)) {
      if (is_node[spans[op].name]) call.context.direction = Direction::backward;
    }
  }
}

}  // namespace kprof
