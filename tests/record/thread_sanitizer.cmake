# The recorder, its writer and a busy program under ThreadSanitizer, for scripts/stress-recorder.
set(sanitized ${CMAKE_CURRENT_BINARY_DIR}/thread-sanitizer)

# Gives TARGET the sources of the targets that follow.
function(kprof_under_thread_sanitizer target)
  foreach(original ${ARGN})
    get_target_property(folder ${original} SOURCE_DIR)
    get_target_property(sources ${original} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/)
    target_sources(${target} PRIVATE ${sources})
    target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:${original},INCLUDE_DIRECTORIES>)
    target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${original},COMPILE_DEFINITIONS>)
  endforeach()
  target_compile_options(${target} PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(${target} PRIVATE -fsanitize=thread)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_library(sanitized_record STATIC EXCLUDE_FROM_ALL)
kprof_under_thread_sanitizer(sanitized_record kprof_os kprof_record)
# The sanitizer takes every clone() for a fork, also one that shares memory. It does not watch glibc's alias.
target_compile_definitions(sanitized_record PRIVATE clone=__clone)

add_library(sanitized_preload SHARED EXCLUDE_FROM_ALL)
kprof_under_thread_sanitizer(sanitized_preload kprof_preload)
target_link_libraries(sanitized_preload PRIVATE sanitized_record)
target_link_options(sanitized_preload PRIVATE LINKER:--version-script=${record}/preload/exports.map)
set_target_properties(sanitized_preload PROPERTIES OUTPUT_NAME kprof LIBRARY_OUTPUT_DIRECTORY ${sanitized})

add_executable(sanitized_writer EXCLUDE_FROM_ALL)
kprof_under_thread_sanitizer(sanitized_writer kprof-writer)
target_link_libraries(sanitized_writer PRIVATE sanitized_record kprof::trace)
set_target_properties(sanitized_writer PROPERTIES
  OUTPUT_NAME kprof-writer RUNTIME_OUTPUT_DIRECTORY ${sanitized}/kprof-recorder)

# It only brings the sanitizer's runtime: NVTX's own start would be reported, since it uses no atomic types.
add_executable(sanitized_program EXCLUDE_FROM_ALL $<TARGET_OBJECTS:busy_threads>)
target_link_libraries(sanitized_program PRIVATE fake_cupti)
target_link_options(sanitized_program PRIVATE -fsanitize=thread)
set_target_properties(sanitized_program PROPERTIES OUTPUT_NAME busy_threads RUNTIME_OUTPUT_DIRECTORY ${sanitized})

add_custom_target(recorder_under_thread_sanitizer DEPENDS sanitized_preload sanitized_writer sanitized_program)
