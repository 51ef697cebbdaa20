#include "analysis/passes.h"
#include "analysis/start_up.h"
#include "analysis/steps.h"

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
  const TrainingLoops loops(analysis.trace, ops);
  const Steps steps(analysis, ops, loops, knowledge.step_range);
  place_calls(analysis, ops, loops, steps);
  estimate_costs(analysis, ops);
  discount_skipped_ops(analysis, ops);
  infer_ops(analysis);
  find_lost_work(analysis, ops, steps);
  build_timeline(analysis, ops, steps);
  apply_roofline(analysis, knowledge.peaks);
  analysis.diagnostics = analysis.trace.diagnostics;
  analysis.end_of_start_up = end_of_start_up(analysis);
  return analysis;
}

}  // namespace kprof
