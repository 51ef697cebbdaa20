#pragma once

#include <span>

#include "ops/op_table.h"

namespace kprof {

using enum OpSpec::Kind;

std::span<const OpSpec> gemm_ops();
std::span<const OpSpec> conv_ops();
std::span<const OpSpec> attention_ops();
std::span<const OpSpec> recurrent_ops();
std::span<const OpSpec> recurrent_gate_ops();
std::span<const OpSpec> pointwise_ops();
std::span<const OpSpec> norm_ops();
std::span<const OpSpec> softmax_ops();
std::span<const OpSpec> reduction_ops();
std::span<const OpSpec> pooling_ops();
std::span<const OpSpec> index_ops();
std::span<const OpSpec> copy_ops();
std::span<const OpSpec> optimizer_ops();
std::span<const OpSpec> collective_ops();
std::span<const OpSpec> wrapper_ops();

// Ops that are known by the form of their base name. Each gives null for any other.

const OpSpec* unlisted_attention_backend(std::string_view base_name);
const OpSpec* triton_op(std::string_view base_name);
const OpSpec* foreach_op(std::string_view base_name);
const OpSpec* autograd_node(std::string_view base_name);

}  // namespace kprof
