# kprof_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...]) makes kprof::NAME.
# Headers are included by folder: "core/dtype.h", "ops/cost.h".
function(kprof_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(kprof_${name} STATIC ${arg_SOURCES})
  add_library(kprof::${name} ALIAS kprof_${name})
  target_include_directories(kprof_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(kprof_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# kprof_embed_text(TARGET FILE) lets the target write `#include "FILE.inc"` for the file as a string literal.
function(kprof_embed_text target file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${file}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# For code that is loaded into other programs.
function(kprof_for_host_processes target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
  # A sanitizer's runtime must be loaded before the program, so a preloaded library cannot bring one.
  target_compile_options(${target} PRIVATE -fno-sanitize=all -fno-semantic-interposition -ffunction-sections)
endfunction()
