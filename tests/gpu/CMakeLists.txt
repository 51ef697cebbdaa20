# These test scripts/gpu-check itself, and need no GPU.
kprof_python_test(test_gpu_pack.py)
if(NOT TARGET record_cuda_programs)
  set_tests_properties(test_gpu_pack PROPERTIES DISABLED ON)
endif()

kprof_python_test(test_gpu_check.py)
kprof_python_test(test_gpu_stages.py)
set_property(TEST test_gpu_stages APPEND PROPERTY ENVIRONMENT
             KPROF_TEST_TORCH=${KPROF_TEST_TORCH} KPROF_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/record/cache
             KPROF_TEST_HELPERS=${PROJECT_BINARY_DIR}/tests/record KPROF_TEST_CUPTI=${KPROF_CUPTI_LIBRARY})
