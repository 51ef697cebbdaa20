# Finds every library before it gives up, so that one message names all the packages to install.
# A new one also needs its licence in licenses/, and its packages in scripts/lib.
set(missing_names "")
set(missing_debian "")
set(missing_conda "")

# Notes what to install, unless the variable FOUND is true.
macro(kprof_require found name debian conda)
  if(NOT ${found})
    list(APPEND missing_names "${name}")
    list(APPEND missing_debian ${debian})
    list(APPEND missing_conda ${conda})
  endif()
endmacro()

# kprof_require_package(NAME DEBIAN CONDA [ARGUMENT...]) gives further arguments to find_package.
macro(kprof_require_package name debian conda)
  find_package(${name} ${ARGN} QUIET)
  kprof_require(${name}_FOUND ${name} ${debian} ${conda})
endmacro()

# Makes PkgConfig::NAME.
macro(kprof_require_module name module debian conda)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  kprof_require(${name}_FOUND ${name} ${debian} ${conda})
endmacro()

find_package(Threads REQUIRED)
kprof_require_package(SQLite3 libsqlite3-dev libsqlite)
kprof_require_package(fmt libfmt-dev fmt)
kprof_require_package(nlohmann_json nlohmann-json3-dev nlohmann_json)
kprof_require_package(CLI11 libcli11-dev cli11)
kprof_require_package(simdjson libsimdjson-dev simdjson)

# Boost's shared libraries change their names with each release, so the static one is tried first.
foreach(Boost_USE_STATIC_LIBS ON OFF)
  if(NOT TARGET Boost::context)
    find_package(Boost CONFIG QUIET COMPONENTS context)
  endif()
endforeach()
kprof_require(Boost_FOUND Boost.Context libboost-context-dev libboost-devel)

kprof_require_package(PkgConfig pkg-config pkg-config)
kprof_require_module(isal libisal libisal-dev isa-l)
kprof_require_module(zstd libzstd libzstd-dev zstd)
kprof_require_module(utf8proc libutf8proc libutf8proc-dev libutf8proc)
kprof_require_module(xxhash libxxhash libxxhash-dev xxhash)
kprof_require_module(re2 re2 libre2-dev re2)
kprof_require_module(archive libarchive libarchive-dev libarchive)
kprof_require_module(protobuf protobuf-lite libprotobuf-dev libprotobuf)
include(cmake/libcsv.cmake)

if(KPROF_TESTS)
  kprof_require_package(GTest "libgtest-dev;libgmock-dev" "gtest;gmock")
  kprof_require_package(rapidcheck librapidcheck-dev rapidcheck)
  kprof_require_package(Python3 python3 python COMPONENTS Interpreter)
endif()

if(missing_names)
  list(JOIN missing_names ", " missing_names)
  kprof_stop_for_packages("kprof needs ${missing_names}" "${missing_debian}" "${missing_conda}")
endif()

include(cmake/libarchive.cmake)

# Some builds of RE2 export a -std flag, which would override C++20.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")

# From this version on, <fmt/core.h> has fmt::format only if asked.
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2)
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
