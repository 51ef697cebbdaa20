#pragma once

#include <string_view>

#include "core/op_call.h"
#include "ops/op_table.h"

// What is known of PyTorch's ops apart from their costs.

namespace kprof {

/// Is it the op of a GPU's backend, which no CPU runs? Takes the name as traced: "aten::cudnn_convolution".
bool is_gpu_only(std::string_view op);

/// Does autograd save some of the call's inputs for the backward pass, and not its result?
bool saves_inputs_only(const OpCall& call);

/// Does its model read `Surroundings::next` or `inside`? Traces often lack what decides such an op's result.
bool needs_neighbours(const OpSpec& spec);

/// Does it take lists of tensors that the profiler left out? Old versions record none, and new ones none of
/// over 30 tensors.
bool lacks_its_lists(const OpSpec& spec, const OpCall& call);

/// Does its model read `Surroundings::kernels`, and all the ops inside it?
bool needs_launches(const OpSpec& spec, const OpCall& call);

}  // namespace kprof
