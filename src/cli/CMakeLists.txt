add_executable(kprof
  doctor.cpp doctor_checks.cpp inputs.cpp knowledge_files.cpp main.cpp output.cpp pyprof.cpp record.cpp
  recorder_library.cpp report.cpp terminal.cpp)
target_sources(kprof PRIVATE bench.cpp eval.cpp gen.cpp kernel_options.cpp)
target_sources(kprof PRIVATE doctor_generator.cpp)
target_link_libraries(kprof PRIVATE kprof::bench)
target_link_libraries(kprof PRIVATE kprof::parsers kprof::pyprof kprof::record kprof::reports CLI11::CLI11)
target_sources(kprof PRIVATE diff.cpp export.cpp in_parallel.cpp report_options.cpp)
target_link_libraries(kprof PRIVATE kprof::export)
target_sources(kprof PRIVATE
  completion.cpp usage/examples.cpp usage/grammar.cpp usage/help.cpp usage/names.cpp usage/next_words.cpp
  usage/reading.cpp usage/suggestions.cpp)
foreach(shell bash fish zsh)
  kprof_embed_text(kprof usage/shells/kprof.${shell})
endforeach()
target_compile_definitions(kprof PRIVATE KPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(kprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_dependencies(kprof kprof_preload)
target_compile_definitions(kprof PRIVATE
  KPROF_RECORDS_GPU=$<IF:$<TARGET_EXISTS:kprof::cuda_headers>,true,false>)
