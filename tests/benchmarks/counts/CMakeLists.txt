set(nvdisasm ${KPROF_TEST_WHEELS}/cu13/bin/nvdisasm)
if(NOT EXISTS ${nvdisasm})
  message(STATUS "No nvdisasm: the instructions of kernels will not be counted")
  return()
endif()

add_library(counts STATIC counts.cpp sass.cpp)
target_link_libraries(counts PUBLIC kprof::gen)
target_compile_definitions(counts PRIVATE KPROF_NVDISASM="${nvdisasm}")

add_executable(kernel_counts kernel_counts.cpp)
target_link_libraries(kernel_counts PRIVATE counts kprof::bench)
add_test(NAME KernelCounts.HaveNotGrown COMMAND kernel_counts --against ${CMAKE_CURRENT_SOURCE_DIR}/counts.tsv)
set_tests_properties(KernelCounts.HaveNotGrown PROPERTIES
  SKIP_RETURN_CODE 77 ENVIRONMENT KPROF_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

kprof_test(counts SOURCES counts_test.cpp LINKS counts gen_cases)
