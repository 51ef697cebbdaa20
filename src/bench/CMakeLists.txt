kprof_library(bench
  SOURCES
    benchmark.cpp problem.cpp race.cpp results_table.cpp suites.cpp traced_ops.cpp track.cpp
    trials.cpp tuner.cpp tuning_table.cpp worker.cpp
    vendors/no_gpu_vendors.cpp vendors/onednn.cpp
  PUBLIC kprof::gen kprof::reports
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

# A GPU library's baseline needs its header, and those of the CUDA runtime.
foreach(header cublasLt cudnn)
  string(TOLOWER ${header} lower)
  string(TOUPPER ${header} upper)
  find_path(KPROF_${upper}_INCLUDE ${header}.h HINTS ${kprof_cuda_roots} PATH_SUFFIXES include ../cudnn/include)
  if(TARGET kprof::cuda_headers AND KPROF_${upper}_INCLUDE)
    target_sources(kprof_bench PRIVATE vendors/${lower}.cpp)
    target_link_libraries(kprof_bench PRIVATE kprof::cuda_headers)
    target_include_directories(kprof_bench SYSTEM PRIVATE ${KPROF_${upper}_INCLUDE})
    set_property(SOURCE vendors/no_gpu_vendors.cpp APPEND PROPERTY COMPILE_DEFINITIONS KPROF_HAS_${upper})
  else()
    message(STATUS "No ${header}.h: kprof bench will have no such baseline")
  endif()
endforeach()
