kprof_test(kernels
  SOURCES kernel_traits_test.cpp rule_file_test.cpp short_name_test.cpp tensor_core_rules_test.cpp
  LINKS kprof::kernels)
