kprof_library(load
  SOURCES captures.cpp counters.cpp file_kinds.cpp file_windows.cpp in_parallel.cpp input_archives.cpp input_files.cpp latest_run.cpp launch_order.cpp loader.cpp sources.cpp stretches.cpp
  PUBLIC kprof::export kprof::parsers Threads::Threads)
