kprof_python_test(test_docs.py)

# With the cache of the recorder's tests, the shim is not compiled a second time.
set_property(TEST test_docs APPEND PROPERTY ENVIRONMENT KPROF_TEST_PYTHON=${KPROF_TEST_PYTHON}
             KPROF_TEST_TORCH=${KPROF_TEST_TORCH} KPROF_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/record/cache)
