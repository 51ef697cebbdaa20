add_subdirectory(kernels)

kprof_library(ops
  SOURCES
    catalog.cpp estimate.cpp family.cpp op_table.cpp op_traits.cpp operands.cpp params.cpp
    custom/formula.cpp
    devices/clock_peaks.cpp devices/features.cpp devices/occupancy.cpp devices/peak_file.cpp devices/peaks.cpp
    devices/roofline.cpp
    families/attention.cpp families/attention_mask.cpp families/collective.cpp families/conv.cpp
    families/conv_shape.cpp families/copy.cpp families/dropped_lists.cpp families/gemm.cpp families/index.cpp
    families/norm.cpp families/optimizer.cpp families/pointwise.cpp families/pooling.cpp
    families/recurrent.cpp families/reduction.cpp families/streaming.cpp families/triton.cpp
    families/wrapper.cpp
    libraries/bitsandbytes.cpp libraries/cached_attention.cpp libraries/experts.cpp
    libraries/flex_attention.cpp libraries/fused_activations.cpp libraries/fused_linear.cpp
    libraries/fused_norms.cpp libraries/latent_attention.cpp libraries/low_bit_gemm.cpp
    libraries/paged_attention.cpp libraries/pipeline.cpp libraries/row_ops.cpp libraries/serving_names.cpp
    libraries/transformer_engine.cpp
    libraries/xla/convolution.cpp libraries/xla/products.cpp libraries/xla/program.cpp libraries/xla/table.cpp
    libraries/xla/traffic.cpp
    serving/batch.cpp serving/config_keys.cpp serving/engine.cpp serving/layer_costs.cpp
    serving/layer_plan.cpp serving/model_config.cpp serving/quantisation.cpp
  PUBLIC kprof::core kprof::kernels nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::re2)
foreach(file custom/serving.costs custom/training.costs devices/known.peaks serving/architectures.json)
  kprof_embed_text(kprof_ops ${file})
endforeach()
