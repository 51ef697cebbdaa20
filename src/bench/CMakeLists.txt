kprof_library(bench
  SOURCES
    benchmark.cpp effort.cpp gpu_turn.cpp load_line.cpp problem.cpp race.cpp results_table.cpp search.cpp suites.cpp
    traced_fusions.cpp traced_ops.cpp track.cpp trials.cpp trials_table.cpp tuner.cpp tuning_table.cpp worker.cpp
    yardsticks.cpp
    pytorch/python.cpp pytorch/pytorch_race.cpp
    vendors/no_gpu_vendors.cpp vendors/onednn.cpp vendors/rearranged.cpp
  PUBLIC kprof::gen kprof::reports
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2 Threads::Threads)

# The Python package is built into the program as text, so that any Python with PyTorch can run a race.
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/python/kprof/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules})
set(entries "")
foreach(file ${modules})
  file(READ ${file} text)
  cmake_path(GET file FILENAME name)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/python_package.inc CONTENT "@entries@" @ONLY)
target_include_directories(kprof_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

# So is the tuning table that kprof comes with.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shipped_tuning.json)
file(READ shipped_tuning.json text)
file(CONFIGURE OUTPUT embedded/shipped_tuning.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)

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
