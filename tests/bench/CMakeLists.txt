kprof_test(bench SOURCES bench_test.cpp LINKS kprof::bench kprof::test_support)

if(TARGET kprof::cuda_headers AND KPROF_CUBLASLT_INCLUDE AND KPROF_CUDNN_INCLUDE)
  add_subdirectory(stand_ins)
  kprof_python_test(test_gpu_path.py)
  set_property(TEST test_gpu_path APPEND PROPERTY ENVIRONMENT "KPROF_GPU_STAND_IN=$<TARGET_FILE:gpu_stand_in>")
endif()
