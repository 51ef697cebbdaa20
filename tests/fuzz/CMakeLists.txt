set(targets cubin literal markers ncu npy op rocprof settings snapshot stored trace xplane)
list(TRANSFORM targets REPLACE ".+" "targets/\\0.cpp" OUTPUT_VARIABLE sources)

# The cubin scan is compiled again, since kprof::record is never instrumented.
kprof_library(fuzz
  SOURCES ${sources} uses.cpp ${PROJECT_SOURCE_DIR}/src/record/cupti/cubin_scan.cpp
  PUBLIC kprof::bench kprof::export kprof::parsers
  PRIVATE PkgConfig::re2 PkgConfig::zstd)

kprof_test(fuzz SOURCES damaged_databases_test.cpp replay_test.cpp LINKS kprof::fuzz)
target_compile_definitions(fuzz_test PRIVATE KPROF_TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")

# scripts/fuzz builds these.
if(KPROF_SANITIZE MATCHES fuzzer)
  foreach(target ${targets})
    add_executable(fuzz_${target} libfuzzer_entry.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE KPROF_FUZZ_TARGET=${target})
    target_link_libraries(fuzz_${target} PRIVATE kprof::fuzz -fsanitize=fuzzer)
  endforeach()
endif()
