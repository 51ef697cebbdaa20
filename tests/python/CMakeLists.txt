# These need scripts/lib/python-test-requirements.txt. scripts/test names a Python that has those packages.
if(DEFINED ENV{KPROF_TEST_PYTHON})
  set(KPROF_TEST_PYTHON $ENV{KPROF_TEST_PYTHON} CACHE FILEPATH "Set by scripts/test" FORCE)
elseif(NOT KPROF_TEST_PYTHON)
  set(KPROF_TEST_PYTHON ${Python3_EXECUTABLE})
endif()

foreach(name test_cluster test_html test_package)
  kprof_python_test(${name}.py ${KPROF_TEST_PYTHON})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
               PYTHONPATH=${PROJECT_SOURCE_DIR}/src/python:${PROJECT_SOURCE_DIR}/tests/cli)
endforeach()

# These run again in the Python that has PyTorch.
foreach(name test_load test_loaded_ops)
  kprof_python_test(${name}.py)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
               PYTHONPATH=${PROJECT_SOURCE_DIR}/src/python:${PROJECT_SOURCE_DIR}/tests/cli)
endforeach()
