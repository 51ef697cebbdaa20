#pragma once

#include <string_view>

#include "core/text.h"

namespace kprof {

/// The span that PyTorch's autograd engine puts around each node, followed by the node's name.
inline constexpr std::string_view autograd_engine_prefix = "autograd::engine::evaluate_function: ";

/// Is this a step of the backward pass, such as "AddmmBackward0" or "torch::autograd::AccumulateGrad"?
constexpr bool is_autograd_node(std::string_view name) {
  if (name.starts_with(autograd_engine_prefix) || name.starts_with("torch::autograd::")) return true;
  while (!name.empty() && is_digit(name.back())) name.remove_suffix(1);
  return consume_suffix(name, "Backward") && !name.empty() && !contains(name, " ");
}

}  // namespace kprof
