add_subdirectory(kernels)

kprof_library(ops
  SOURCES estimate.cpp op_table.cpp operands.cpp params.cpp transfers.cpp
          families/attention.cpp families/attention_mask.cpp families/conv.cpp families/conv_shape.cpp
          families/gemm.cpp
  PUBLIC kprof::core kprof::kernels)
