#pragma once

#include <span>

#include "ops/op_table.h"

// The ops of libraries for training. Many are autograd.Functions. The profiler drops the strings, types,
// tuples and objects among the arguments of those, so their models find operands by shape and type. The node
// of a function `F` is named `FBackward`, and its only arguments are the gradients that it receives.

namespace kprof {

std::span<const OpSpec> bitsandbytes_optimizer_ops();
std::span<const OpSpec> bitsandbytes_product_ops();
std::span<const OpSpec> bitsandbytes_quantiser_ops();
std::span<const OpSpec> fused_activation_ops();
std::span<const OpSpec> fused_linear_ops();
std::span<const OpSpec> fused_norm_ops();
std::span<const OpSpec> fused_softmax_ops();
std::span<const OpSpec> operation_fuser_ops();
std::span<const OpSpec> pipeline_ops();
std::span<const OpSpec> transformer_engine_attention_ops();
std::span<const OpSpec> transformer_engine_pointwise_ops();
std::span<const OpSpec> transformer_engine_product_ops();

}  // namespace kprof
