# kprof_python_test(FILE [PYTHON]) runs a unittest file as one test, named after it, with the program's path in
# $KPROF. Each test in it also gets an entry, FILE.CLASS.METHOD, which only reports its outcome: otherwise ctest
# could not show that one was skipped. As a fixture's cleanup, the entry follows its file, even one that fails.
function(kprof_python_test file)
  cmake_path(GET file STEM name)
  cmake_path(ABSOLUTE_PATH file)
  set(python ${ARGN} ${Python3_EXECUTABLE})
  list(GET python 0 python)
  set(runner ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ctest_cases.py)
  set(outcomes ${CMAKE_CURRENT_BINARY_DIR}/outcomes/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  execute_process(COMMAND ${Python3_EXECUTABLE} -BS ${runner} ${file} OUTPUT_VARIABLE cases
                  COMMAND_ERROR_IS_FATAL ANY)

  add_test(NAME ${name} COMMAND ${python} -B ${runner} ${file} ${outcomes} ${cases})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "KPROF=$<TARGET_FILE:kprof>" SKIP_RETURN_CODE 77
                       FIXTURES_REQUIRED ${name})
  foreach(case ${cases})
    # An outcome is removed once it is told, so that an old one never passes for new.
    add_test(NAME ${name}.${case} COMMAND sh -c [[cat "$0" 2>/dev/null && rm "$0" || echo "$1"]]
             ${outcomes}/${case} "skipped: it runs only as a part of ${name}")
    set_tests_properties(${name}.${case} PROPERTIES FIXTURES_CLEANUP ${name}
                         PASS_REGULAR_EXPRESSION "^passed" SKIP_REGULAR_EXPRESSION "^skipped")
  endforeach()
endfunction()
