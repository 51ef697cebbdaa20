#pragma once

#include <string_view>

#include "ops/op_table.h"

namespace kprof {

/// The spec of an HLO instruction, such as "xla::dot" or "xla::reduce_fusion". Null for any other name.
const OpSpec* xla_op(std::string_view base_name);

}  // namespace kprof
