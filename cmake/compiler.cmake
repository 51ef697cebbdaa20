include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE) # so that the next run looks again
  kprof_stop_for_packages("kprof needs a C++ compiler" g++ cxx-compiler)
endif()
enable_language(CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  kprof_stop_for_packages(
    "kprof needs GCC 11 or later, not ${CMAKE_CXX_COMPILER_VERSION}. Name one in CXX, and use a new build folder"
    g++-12 cxx-compiler)
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ KPROF_HAS_STATIC_LIBSTDCXX)
if(NOT KPROF_HAS_STATIC_LIBSTDCXX)
  unset(KPROF_HAS_STATIC_LIBSTDCXX CACHE)
  kprof_stop_for_packages("libkprof.so needs libstdc++.a, which Red Hat's systems have in libstdc++-static"
                          g++ cxx-compiler)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # fires inside std::string's operator+ (GCC bug 105329)
endif()
if(KPROF_WERROR)
  add_compile_options(-Werror)
endif()

if(KPROF_SANITIZE)
  add_compile_options(-fsanitize=${KPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${KPROF_SANITIZE})
endif()

find_program(KPROF_CCACHE ccache)
if(KPROF_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, a second checkout reuses the first one's objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${KPROF_CCACHE})
endif()
