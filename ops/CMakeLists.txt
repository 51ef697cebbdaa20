add_subdirectory(kernels)

kprof_library(ops
  SOURCES
    catalog.cpp estimate.cpp family.cpp op_table.cpp op_traits.cpp operands.cpp params.cpp
    custom/formula.cpp
    devices/clock_peaks.cpp devices/features.cpp devices/occupancy.cpp devices/peak_file.cpp
    devices/peaks.cpp devices/roofline.cpp
    families/attention.cpp families/attention_mask.cpp families/collective.cpp families/conv.cpp
    families/conv_shape.cpp families/copy.cpp families/gemm.cpp families/index.cpp families/norm.cpp
    families/optimizer.cpp families/pointwise.cpp families/pooling.cpp families/recurrent.cpp
    families/reduction.cpp families/streaming.cpp families/triton.cpp families/wrapper.cpp
    serving/batch.cpp
    families/dropped_lists.cpp libraries/bitsandbytes.cpp libraries/flex_attention.cpp
    libraries/fused_activations.cpp libraries/fused_linear.cpp libraries/fused_norms.cpp
    libraries/pipeline.cpp libraries/transformer_engine.cpp
  PUBLIC kprof::core kprof::kernels)
kprof_embed_text(kprof_ops custom/serving.costs)
kprof_embed_text(kprof_ops devices/known.peaks)
kprof_embed_text(kprof_ops custom/training.costs)
