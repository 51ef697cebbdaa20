kprof_library(kernels
  SOURCES kernel_dtype.cpp kernel_name.cpp kernel_spelling.cpp kernel_traits.cpp layer_kernel.cpp short_name.cpp sparse_kernels.cpp
          tensor_core_rules.cpp tiling.cpp
  PUBLIC kprof::core
  PRIVATE PkgConfig::re2)
kprof_embed_text(kprof_kernels tensor_cores.rules)
