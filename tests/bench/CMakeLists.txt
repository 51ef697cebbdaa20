kprof_test(bench SOURCES bench_test.cpp tuning_test.cpp LINKS kprof::bench kprof::test_support)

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

    # cuDNN plans without a device from version 9.11.
    file(STRINGS ${KPROF_CUDNN_INCLUDE}/cudnn_version.h is_recent REGEX "define CUDNN_MINOR (1[1-9]|[2-9][0-9])")
    if(is_recent)
      add_library(deviceless_cudnn MODULE stand_ins/deviceless_cudnn.cpp)
      target_include_directories(deviceless_cudnn SYSTEM PRIVATE ${KPROF_CUDNN_INCLUDE})
      target_compile_definitions(deviceless_cudnn PRIVATE KPROF_REAL_CUDNN="${KPROF_TEST_CUDNN}")
      # What it does not define itself is found in the real one.
      target_link_libraries(deviceless_cudnn PRIVATE kprof::cuda_headers -Wl,--no-as-needed ${KPROF_TEST_CUDNN})
      target_sources(bench_test PRIVATE cudnn_plans_test.cpp)
      target_compile_definitions(bench_test PRIVATE KPROF_DEVICELESS_CUDNN="$<TARGET_FILE:deviceless_cudnn>")
      add_dependencies(bench_test deviceless_cudnn)
    endif()
  endif()
else()
  set_tests_properties(test_gpu_library test_gpu_path PROPERTIES DISABLED ON) # ctest then lists them as not run
endif()
