kprof_test(bench SOURCES bench_test.cpp LINKS kprof::bench kprof::test_support)

kprof_python_test(test_gpu_library.py)
kprof_python_test(test_gpu_path.py)
kprof_python_test(test_pytorch_race.py)
kprof_python_test(test_vendor_libraries.py)

if(TARGET kprof::cuda_headers AND KPROF_CUBLASLT_INCLUDE AND KPROF_CUDNN_INCLUDE)
  add_subdirectory(stand_ins)
  set_property(TEST test_gpu_library test_gpu_path test_vendor_libraries APPEND PROPERTY ENVIRONMENT
               "KPROF_GPU_STAND_IN=$<TARGET_FILE:gpu_stand_in>")
  find_library(KPROF_TEST_CUDNN libcudnn.so.9 HINTS ${KPROF_CUDNN_INCLUDE}/.. PATH_SUFFIXES lib64 lib)
  if(KPROF_TEST_CUDNN)
    set_property(TEST test_vendor_libraries APPEND PROPERTY ENVIRONMENT KPROF_TEST_CUDNN=${KPROF_TEST_CUDNN})
  endif()
else()
  set_tests_properties(test_gpu_library test_gpu_path PROPERTIES DISABLED ON) # ctest then lists them as not run
endif()
