kprof_library(kernels
  SOURCES kernel_traits.cpp short_name.cpp tensor_core_rules.cpp
  PUBLIC kprof::core
  PRIVATE PkgConfig::re2)
