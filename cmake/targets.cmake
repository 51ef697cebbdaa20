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
