# scripts/test installs what these need and names it in the environment. Tests that lack something are skipped.
foreach(name KPROF_TEST_TORCH KPROF_TEST_WHEELS KPROF_TEST_OTHER_WHEELS)
  if(DEFINED ENV{${name}})
    set(${name} $ENV{${name}} CACHE PATH "Set by scripts/test" FORCE)
  endif()
endforeach()

# Under a sanitizer the parts that read bytes are compiled again, since kprof::record is never instrumented.
set(record ${PROJECT_SOURCE_DIR}/src/record)
kprof_test(record
  SOURCES channel_test.cpp cubin_scan_test.cpp bookkeeping_test.cpp settings_test.cpp window_test.cpp
  LINKS kprof::record kprof::core)
if(KPROF_SANITIZE)
  target_sources(record_test PRIVATE ${record}/cupti/cubin_scan.cpp ${record}/common/channel.cpp)
endif()

# Compiled here only for the warnings and the linter: one is built on users' machines, one without CUDA.
add_library(record_variants OBJECT ${record}/cupti/no_gpu_source.cpp)
target_link_libraries(record_variants PRIVATE kprof::record)
if(KPROF_TEST_TORCH AND NOT KPROF_SANITIZE)
  target_sources(record_variants PRIVATE ${record}/torch/shim.cpp)
  target_compile_definitions(record_variants PRIVATE KPROF_DISTRIBUTED)
  target_compile_options(record_variants PRIVATE -idirafter ${KPROF_TEST_TORCH}/include)
endif()

set(environment KPROF_TEST_TORCH=${KPROF_TEST_TORCH} KPROF_TEST_WHEELS=${KPROF_TEST_WHEELS}
                KPROF_TEST_OTHER_WHEELS=${KPROF_TEST_OTHER_WHEELS})
if(TARGET kprof::cuda_headers)
  include(helpers.cmake)
  list(APPEND environment KPROF_TEST_HELPERS=${CMAKE_CURRENT_BINARY_DIR} KPROF_TEST_CUPTI=${KPROF_CUPTI_LIBRARY})
endif()

foreach(name command cubins cupti_versions dependencies files gpu graphs memory memory_report modules no_trace
             nvtx processes ranks survival threads torch torch_compile torch_processes windows)
  kprof_python_test(test_record_${name}.py)
  set_property(TEST test_record_${name} APPEND PROPERTY ENVIRONMENT ${environment}
               KPROF_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()
