kprof_library(aggregate
  SOURCES
    changes.cpp coverage.cpp diff.cpp digest.cpp filter.cpp findings.cpp folding.cpp gate.cpp grouping.cpp memory.cpp
    module_tree.cpp overview.cpp parse_change.cpp predictions.cpp pricing.cpp provenance.cpp replays.cpp
    roofline_changes.cpp step_costs.cpp step_times.cpp stragglers.cpp totals.cpp typical_step.cpp
  PUBLIC kprof::advice)
