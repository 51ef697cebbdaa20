add_executable(kprof
  doctor.cpp doctor_checks.cpp inputs.cpp knowledge_files.cpp main.cpp output.cpp pyprof.cpp record.cpp
  recorder_library.cpp report.cpp terminal.cpp)
target_sources(kprof PRIVATE bench.cpp eval.cpp gen.cpp kernel_options.cpp)
target_link_libraries(kprof PRIVATE kprof::bench)
target_link_libraries(kprof PRIVATE kprof::parsers kprof::pyprof kprof::record kprof::reports CLI11::CLI11)
target_sources(kprof PRIVATE diff.cpp export.cpp in_parallel.cpp report_options.cpp)
target_link_libraries(kprof PRIVATE kprof::export)
target_compile_definitions(kprof PRIVATE KPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(kprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_dependencies(kprof kprof_preload)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(kprof PRIVATE
  KPROF_LIBRARIES_FROM_PROGRAMS="${libraries}"
  KPROF_RECORDS_GPU=$<IF:$<TARGET_EXISTS:kprof::cuda_headers>,true,false>)
set_target_properties(kprof PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
install(TARGETS kprof)
