#pragma once

#include <span>
#include <string_view>

#include "ops/op_table.h"

// The custom ops of vLLM, SGLang, FlashInfer, aiter and DeepGEMM. Their signatures change between versions,
// so a table names only the arguments that keep their place, and the models find the rest by shape and type.

namespace kprof {

std::span<const OpSpec> paged_attention_ops();
std::span<const OpSpec> latent_attention_ops();
std::span<const OpSpec> low_bit_gemm_ops();
std::span<const OpSpec> expert_ops();
/// Norms, activations, quantisers and routers. Each of these has a family of its own.
std::span<const OpSpec> row_ops(Family family);

/// An op whose name includes the settings that it was compiled with, or a collective that no table lists.
/// Null for any other.
const OpSpec* unlisted_serving_op(std::string_view base_name);

}  // namespace kprof
