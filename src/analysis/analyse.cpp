#include "analysis/passes.h"

namespace kprof {

Analysis analyse(Trace trace, const Knowledge& knowledge) {
  Analysis analysis{.trace = std::move(trace)};
  const SpanIndex spans(analysis.trace);
  if (analysis.trace.activities.empty()) {
    add_host_rows(analysis, spans);
  } else {
    attribute_launches(analysis, spans);
  }
  describe_kernels(analysis, knowledge.tensor_core_rules);
  place_calls(analysis, spans);
  number_steps(analysis);
  estimate_costs(analysis, spans);
  return analysis;
}

}  // namespace kprof
