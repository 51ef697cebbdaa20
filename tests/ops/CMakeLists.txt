add_subdirectory(kernels)

kprof_test(ops
  SOURCES attention_test.cpp conv_test.cpp families_test.cpp gemm_test.cpp op_table_test.cpp peaks_test.cpp
          problem_test.cpp triton_test.cpp user_files_test.cpp
          training_libraries_test.cpp
  LINKS kprof::test_support)
