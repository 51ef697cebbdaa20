add_executable(kprof
  # The subcommands.
  bench.cpp completion.cpp diff.cpp doctor.cpp eval.cpp export.cpp gen.cpp pyprof.cpp record.cpp report.cpp whatif.cpp
  # What they share.
  kernel_options.cpp load_request.cpp main.cpp output.cpp report_options.cpp terminal.cpp
  usage/help.cpp usage/names.cpp usage/next_words.cpp usage/python_rows.cpp
  usage/suggestions.cpp)
target_link_libraries(kprof PRIVATE
  kprof::bench kprof::load kprof::pyprof kprof::record kprof::reports CLI11::CLI11
  nlohmann_json::nlohmann_json)
foreach(shell bash fish zsh)
  kprof_embed_text(kprof usage/shells/kprof.${shell})
endforeach()
target_compile_definitions(kprof PRIVATE KPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(kprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_dependencies(kprof kprof_preload)
target_compile_definitions(kprof PRIVATE
  KPROF_RECORDS_GPU=$<IF:$<TARGET_EXISTS:kprof::cuda_headers>,true,false>)
