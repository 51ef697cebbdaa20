kprof_library(analysis
  SOURCES analyse.cpp attribution.cpp context.cpp costs.cpp host_rows.cpp kernel_facts.cpp steps.cpp
  PUBLIC kprof::trace kprof::ops)
