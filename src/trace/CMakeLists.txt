kprof_library(trace
  SOURCES interval.cpp marker_fields.cpp recording_schema.cpp span_index.cpp
  PUBLIC kprof::core
  PRIVATE simdjson::simdjson)
kprof_embed_text(kprof_trace recording_schema.sql)
