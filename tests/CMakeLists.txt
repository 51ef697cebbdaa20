include(GoogleTest)

# kprof_test(NAME SOURCES file... LINKS target...) makes one test program.
function(kprof_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock_main rapidcheck)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

# kprof_python_test(FILE) runs a unittest file, with the program's path in $KPROF.
function(kprof_python_test file)
  cmake_path(GET file STEM name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "KPROF=$<TARGET_FILE:kprof>"
                       SKIP_REGULAR_EXPRESSION "Ran 0 tests")
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(parsers)
add_subdirectory(ops)
add_subdirectory(analysis)
add_subdirectory(advice)
add_subdirectory(reports)
add_subdirectory(cli)
add_subdirectory(python)
add_subdirectory(record)
add_subdirectory(install)
add_subdirectory(gen)
add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(docs)
add_subdirectory(benchmarks)
