#include "core/autograd.h"
#include "ops/families/tables.h"

// Ops that touch no element themselves. They cost nothing as `host` rows. If one launches a kernel after all,
// that kernel is unmodelled.

namespace kprof {
namespace {

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    // Views and allocations.
    {"view view_as _unsafe_view _reshape_alias reshape_as as_strided t transpose permute movedim swapaxes mT numpy_T "
     "expand expand_as broadcast_to broadcast_tensors squeeze unsqueeze unflatten select slice narrow split "
     "split_with_sizes unsafe_split chunk unsafe_chunk unbind unfold diagonal alias detach lift_fresh view_as_real "
     "view_as_complex resolve_conj resolve_neg empty empty_like empty_strided new_empty new_empty_strided resize "
     "resize_as set record_stream result_type is_nonzero is_pinned is_same_size item _local_scalar_dense "
     "_has_compatible_shallow_copy_type _fused_sdp_choice _nnpack_available cudnn_is_acceptable real imag "
     "size stride", "", nullptr, "", composite},
    // Written in terms of other ops.
    {"einsum tensordot outer stack hstack vstack concat repeat tile pad pixel_shuffle pixel_unshuffle one_hot "
     "scalar_tensor new_zeros new_ones new_full rand randn randint rand_like randn_like cross_entropy_loss nll_loss_nd "
     "binary_cross_entropy_with_logits kl_div cosine_similarity argsort linalg_norm sum_to_size lstm gru rnn_tanh rnn_relu "
     "lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell select_backward slice_backward gather_backward "
     "index_select_backward value_selecting_reduction_backward _embedding_bag_backward "
     "CheckpointFunction _native_multi_head_attention _transformer_encoder_layer_fwd", "", nullptr, "", composite},
});
// clang-format on

}  // namespace

std::span<const OpSpec> wrapper_ops() { return ops; }

const OpSpec* autograd_node(std::string_view base_name) {
  static constexpr OpSpec node{.kind = composite};
  // These run code of their own, such as a fused loop, that no op inside them shows.
  const bool is_opaque = !base_name.starts_with(autograd_engine_prefix) &&
                         (base_name == "CompiledFunctionBackward" || contains(base_name, "CppNode<") ||
                          contains(base_name, "DifferentiableGraphBackward"));
  return is_autograd_node(base_name) && !is_opaque ? &node : nullptr;
}

}  // namespace kprof
