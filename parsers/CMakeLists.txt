kprof_library(parsers
  SOURCES
    read_trace.cpp record_kinds.cpp trace_builder.cpp trace_paths.cpp pyprof_dict.cpp
    input/decompress.cpp input/input_stream.cpp
    kineto/arguments.cpp kineto/event.cpp kineto/importer.cpp kineto/json_repair.cpp
    kineto/python_calls.cpp kineto/reader.cpp kineto/splitter.cpp kineto/thread_numbers.cpp
    kineto/rank_label.cpp kineto/rank_sorter.cpp kineto/split_trace.cpp
    markers/kprof_arguments.cpp markers/marker.cpp markers/marker_importer.cpp
    markers/python_literal.cpp
    sqlite/cupti_tables.cpp sqlite/nsys.cpp sqlite/nvprof.cpp sqlite/recording.cpp sqlite/recording_snapshot.cpp
    sqlite/stored_arguments.cpp sqlite/stored_trace.cpp sqlite/table_scan.cpp
  PUBLIC kprof::trace
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson PkgConfig::isal PkgConfig::zstd Threads::Threads)
