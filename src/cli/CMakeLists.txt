add_executable(kprof main.cpp inputs.cpp knowledge_files.cpp output.cpp pyprof.cpp report.cpp terminal.cpp)
target_link_libraries(kprof PRIVATE kprof::parsers kprof::pyprof kprof::reports CLI11::CLI11)
target_compile_definitions(kprof PRIVATE KPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(kprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
