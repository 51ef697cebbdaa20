if(DEFINED ENV{KPROF_TEST_CUTLASS})
  set(KPROF_TEST_CUTLASS $ENV{KPROF_TEST_CUTLASS} CACHE PATH "Set by scripts/test" FORCE)
endif()
if(NOT KPROF_TEST_CUTLASS OR NOT TARGET kprof::cuda_headers)
  message(STATUS "No headers of CUTLASS or of CUDA: kernels' layouts will not be compared with CuTe's")
  return()
endif()

add_library(cute_layouts STATIC layouts.cpp)
target_include_directories(cute_layouts PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cute_layouts SYSTEM PRIVATE ${KPROF_TEST_CUTLASS} ${KPROF_CUDA_INCLUDE}/cccl)
target_link_libraries(cute_layouts PRIVATE kprof::cuda_headers)
target_compile_options(cute_layouts PRIVATE -O0) # optimising it would take longer than running it

kprof_test(cute SOURCES cute_test.cpp LINKS cute_layouts ptx_device)
kprof_embed_text(cute_test layout_probes.cuh)
