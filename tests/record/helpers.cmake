# Libraries and programs that the recorder's tests record. Python loads them, so they have no sanitizer.
enable_language(C)
find_library(KPROF_CUPTI_LIBRARY NAMES libcupti.so.13 libcupti.so.12 HINTS ${kprof_cuda_roots}
             PATH_SUFFIXES lib64 lib extras/CUPTI/lib64 REQUIRED)

add_library(fake_cupti_code OBJECT fake/fake_buffers.cpp fake/fake_cupti.cpp fake/fake_driver.cpp)
target_include_directories(fake_cupti_code PRIVATE ${PROJECT_SOURCE_DIR})
add_library(fake_cupti SHARED $<TARGET_OBJECTS:fake_cupti_code>)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
add_library(fake_cupti_12 SHARED $<TARGET_OBJECTS:fake_cupti_code>)
set_target_properties(fake_cupti_12 PROPERTIES OUTPUT_NAME cupti SUFFIX .so.12)

add_library(rival_profiler MODULE fake/rival_profiler.cpp)
target_link_libraries(rival_profiler PRIVATE fake_cupti)

add_library(cupti_tap MODULE ../gpu/cupti_tap.cpp)
target_link_libraries(cupti_tap PRIVATE kprof::record)

add_executable(nvtx_client programs/nvtx_client.c)
set_target_properties(nvtx_client PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(nvtx_client PRIVATE ${record}/marker)

add_executable(nccl_ranges programs/nccl_ranges.c)
add_executable(fork_at_first_use programs/fork_at_first_use.cpp)

add_executable(busy_threads programs/busy_threads.cpp)
target_link_libraries(busy_threads PRIVATE fake_cupti)
target_include_directories(busy_threads PRIVATE ${PROJECT_SOURCE_DIR})
if(NOT KPROF_SANITIZE)
  include(thread_sanitizer.cmake)
endif()

set(helpers busy_threads cupti_tap fake_cupti fake_cupti_12 fake_cupti_code fork_at_first_use nccl_ranges nvtx_client
            rival_profiler)
if(KPROF_TEST_TORCH)
  add_library(nvtx_stubs MODULE fake/nvtx_stubs.cpp)
  target_compile_options(nvtx_stubs PRIVATE -idirafter ${KPROF_TEST_TORCH}/include)
  target_link_libraries(nvtx_stubs PRIVATE ${KPROF_TEST_TORCH}/lib/libtorch_cpu.so)
  set_target_properties(nvtx_stubs PROPERTIES SKIP_BUILD_RPATH ON) # PyTorch is loaded by then
  list(APPEND helpers nvtx_stubs)
endif()

foreach(target ${helpers})
  kprof_for_host_processes(${target})
  target_link_libraries(${target} PRIVATE kprof::cuda_headers)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

if(KPROF_NVCC)
  execute_process(COMMAND ${KPROF_NVCC} --list-gpu-code OUTPUT_VARIABLE known_architectures)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/matrix_kernels.cu)
  foreach(architecture 75 80 86 87 89 90a 100a 103a 110a 120a 121a)
    string(REPLACE a "" number ${architecture})
    if(known_architectures MATCHES "sm_${number}\n")
      add_custom_command(OUTPUT sm_${architecture}.cubin DEPENDS ${source}
        COMMAND ${KPROF_NVCC} -cubin -arch=sm_${architecture} ${source} -o sm_${architecture}.cubin)
      list(APPEND made_by_nvcc sm_${architecture}.cubin)
    endif()
  endforeach()
  cmake_path(GET KPROF_NVCC PARENT_PATH nvcc_folder)
  add_custom_command(OUTPUT marker_example DEPENDS ${record}/marker/example.cu ${record}/marker/kprof_marker.h
    COMMAND ${KPROF_NVCC} -arch=sm_80 -L${nvcc_folder}/../lib ${record}/marker/example.cu -o marker_example)
  add_custom_target(record_cuda_programs ALL DEPENDS ${made_by_nvcc} marker_example)
endif()
