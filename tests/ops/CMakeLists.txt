add_subdirectory(kernels)

kprof_test(ops
  SOURCES attention_test.cpp cached_attention_test.cpp conv_test.cpp families_test.cpp gemm_test.cpp
          model_config_test.cpp op_table_test.cpp peaks_test.cpp problem_test.cpp serving_products_test.cpp
          serving_rows_test.cpp training_libraries_test.cpp triton_test.cpp user_files_test.cpp
  LINKS kprof::test_support)
