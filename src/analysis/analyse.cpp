#include "analysis/passes.h"

namespace kprof {

Analysis analyse(Trace trace, const Knowledge& knowledge) {
  Analysis analysis{.trace = std::move(trace)};
  const OpTree ops(analysis.trace, knowledge.ops);
  if (analysis.trace.activities.empty()) {
    add_host_rows(analysis, ops);
  } else {
    attribute_launches(analysis, ops);
  }
  describe_kernels(analysis, knowledge.tensor_core_rules);
  place_calls(analysis, ops);
  estimate_costs(analysis, ops);
  infer_ops(analysis);
  build_timeline(analysis, ops);
  apply_roofline(analysis, knowledge.peaks);
  return analysis;
}

}  // namespace kprof
