kprof_library(analysis
  SOURCES
    analyse.cpp calls.cpp normalise.cpp op_tree.cpp stretch.cpp
    attribution/attribution.cpp attribution/backward_links.cpp attribution/collective_names.cpp
    attribution/gloo.cpp attribution/host_rows.cpp attribution/inference.cpp attribution/kernel_facts.cpp
    attribution/kernel_sequence.cpp attribution/origins.cpp attribution/recompute.cpp
    attribution/run_matcher.cpp
    captures/captures.cpp captures/eager_match.cpp captures/graft.cpp captures/graph_match.cpp
    captures/replays.cpp
    costs/clues.cpp costs/costs.cpp costs/nested_work.cpp costs/op_estimator.cpp costs/ratings.cpp
    costs/routed_bytes.cpp costs/skipped_ops.cpp
    counters/alignment.cpp counters/counter_join.cpp counters/launch_kinds.cpp counters/measured.cpp
    losses/garbled_times.cpp losses/lost_work.cpp losses/missing_kernels.cpp losses/shuffled_times.cpp
    memory/checkpoints.cpp memory/event_contexts.cpp memory/follow_memory.cpp memory/kinds.cpp
    model/layer_match.cpp model/model_costs.cpp model/role_calls.cpp
    replay/build_graph.cpp replay/clocks.cpp replay/graph.cpp replay/host_chain.cpp replay/host_waits.cpp
    replay/join.cpp replay/labels.cpp replay/outline.cpp replay/replay.cpp replay/sketch.cpp replay/slack.cpp
    replay/streams.cpp
    steps/evaluation.cpp steps/range_names.cpp steps/serving_steps.cpp steps/step_sources.cpp steps/steps.cpp
    steps/training_loop.cpp
    timeline/collective_time.cpp timeline/idle_causes.cpp timeline/overlaps.cpp timeline/segments.cpp
    timeline/steady_steps.cpp timeline/timeline.cpp
  PUBLIC kprof::trace kprof::ops)
