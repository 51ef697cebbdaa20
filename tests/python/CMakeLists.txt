# These need scripts/lib/python-test-requirements.txt. scripts/test names a Python that has those packages.
if(DEFINED ENV{KPROF_TEST_PYTHON})
  set(KPROF_TEST_PYTHON $ENV{KPROF_TEST_PYTHON} CACHE FILEPATH "Set by scripts/test" FORCE)
elseif(NOT KPROF_TEST_PYTHON)
  set(KPROF_TEST_PYTHON ${Python3_EXECUTABLE})
endif()

foreach(name test_cluster test_html test_package)
  add_test(NAME ${name} COMMAND ${KPROF_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "KPROF=$<TARGET_FILE:kprof>;PYTHONPATH=${PROJECT_SOURCE_DIR}/src/python:${PROJECT_SOURCE_DIR}/tests/cli")
endforeach()
