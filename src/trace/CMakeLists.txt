kprof_library(trace SOURCES span_index.cpp PUBLIC kprof::core)
