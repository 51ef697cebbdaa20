#pragma once

#include <span>

#include "ops/op_table.h"

namespace kprof {

std::span<const OpSpec> gemm_ops();
std::span<const OpSpec> conv_ops();
std::span<const OpSpec> attention_ops();

/// Stands for the scaled-dot-product backends that `attention_ops` does not list. Null if `base_name` is
/// none.
const OpSpec* unlisted_attention_backend(std::string_view base_name);

}  // namespace kprof
