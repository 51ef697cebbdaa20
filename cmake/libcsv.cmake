# Makes csv::csv. libcsv has neither a CMake package nor a pkg-config module. conda-forge lacks it, so a build may too.

# A compiler with a C library of its own, as conda's, cannot use the system's headers.
set(csv_search "")
if(NOT /usr/include IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  set(csv_search NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
endif()
find_path(csv_INCLUDE_DIR csv.h ${csv_search})
find_library(csv_LIBRARY csv ${csv_search})

add_library(csv::csv INTERFACE IMPORTED)
if(csv_INCLUDE_DIR AND csv_LIBRARY)
  target_include_directories(csv::csv INTERFACE ${csv_INCLUDE_DIR})
  target_link_libraries(csv::csv INTERFACE ${csv_LIBRARY})
else()
  target_include_directories(csv::csv INTERFACE ${PROJECT_SOURCE_DIR}/parsers/input/without_libcsv)
  list(APPEND missing_debian libcsv-dev) # to be named if the build stops for another library
  message(WARNING "No libcsv (libcsv-dev on Debian or Ubuntu): kprof will refuse CSV files")
endif()
