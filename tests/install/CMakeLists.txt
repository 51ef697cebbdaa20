# scripts/release runs the files named check_*.py, which build kprof again.
foreach(name cmake_install completion configure help suggestions)
  kprof_python_test(test_${name}.py)
endforeach()

# With the cache of the recorder's tests, the shim is not compiled a second time.
set_property(TEST test_cmake_install APPEND PROPERTY ENVIRONMENT
             KPROF_TEST_TORCH=${KPROF_TEST_TORCH} KPROF_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/record/cache)
