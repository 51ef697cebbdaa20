kprof_library(load
  SOURCES file_kinds.cpp in_parallel.cpp input_files.cpp latest_run.cpp loader.cpp sources.cpp
  PUBLIC kprof::export kprof::parsers Threads::Threads)
