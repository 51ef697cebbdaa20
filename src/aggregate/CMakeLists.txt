kprof_library(aggregate
  SOURCES
    coverage.cpp diff.cpp digest.cpp filter.cpp findings.cpp folding.cpp gate.cpp grouping.cpp module_tree.cpp
    overview.cpp provenance.cpp step_costs.cpp step_times.cpp stragglers.cpp totals.cpp
  PUBLIC kprof::advice)
