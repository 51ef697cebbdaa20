kprof_library(analysis
  SOURCES
    analyse.cpp calls.cpp normalise.cpp op_tree.cpp stretch.cpp
    attribution/attribution.cpp attribution/backward_links.cpp attribution/gloo.cpp attribution/host_rows.cpp
    attribution/inference.cpp attribution/kernel_facts.cpp attribution/kernel_sequence.cpp attribution/origins.cpp
    attribution/recompute.cpp attribution/run_matcher.cpp
    costs/costs.cpp costs/nested_work.cpp costs/op_estimator.cpp costs/ratings.cpp costs/skipped_ops.cpp
    losses/garbled_times.cpp losses/lost_work.cpp losses/missing_kernels.cpp
    steps/evaluation.cpp steps/range_names.cpp steps/step_sources.cpp steps/steps.cpp steps/training_loop.cpp
    timeline/collective_time.cpp timeline/idle_causes.cpp timeline/segments.cpp timeline/steady_steps.cpp
    timeline/timeline.cpp
    costs/clues.cpp
  PUBLIC kprof::trace kprof::ops)
