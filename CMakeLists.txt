cmake_minimum_required(VERSION 3.22)
project(kprof VERSION 0.1.0 DESCRIPTION "GPU profiler-trace analysis" LANGUAGES CXX)

option(KPROF_TESTS "Build the tests and benchmarks" OFF)
option(KPROF_WERROR "Treat compiler warnings as errors" OFF)
set(KPROF_SANITIZE "" CACHE STRING "Sanitizers to build with, as given to -fsanitize=")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/targets.cmake)

# Each folder links only to folders above it in this list.
add_subdirectory(src/core)
add_subdirectory(src/os)
add_subdirectory(src/trace)
add_subdirectory(src/record)
add_subdirectory(parsers)
add_subdirectory(ops)
add_subdirectory(src/analysis)
add_subdirectory(reports)
add_subdirectory(src/pyprof)
add_subdirectory(src/gen)
add_subdirectory(src/cli)

if(KPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
