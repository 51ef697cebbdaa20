#include <algorithm>

#include "core/text.h"
#include "ops/families/attention_mask.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"
#include "ops/libraries/cached_attention.h"
#include "ops/libraries/tensor_search.h"

namespace kprof {
namespace {

using enum AttentionMask::Corner;

/// The public ops take [batch, heads, sequence, size]. The ops beneath them take [batch, sequence, heads,
/// size], or [all tokens, heads, size] for sequences of varying length.
enum class Layout : std::uint8_t { heads_first, sequence_first };
using enum Layout;

struct Dimensions {
  Count batch = 1;
  std::int64_t heads = 1;
  std::int64_t length = 0;
  std::int64_t size = 0;
  std::size_t length_axis = 0;
};

Dimensions dimensions_of(const Tensor& tensor, Layout layout) {
  const std::size_t rank = tensor.rank();
  require(rank >= (layout == heads_first ? 2U : 3U), "an operand has too few dimensions");
  const std::size_t length_axis = layout == heads_first ? rank - 2 : rank - 3;
  const std::size_t head_axis = layout == heads_first ? rank - 3 : rank - 2;
  return {.batch = element_count(Dims(tensor.shape).first(std::max<std::size_t>(rank, 3) - 3)),
          .heads = rank == 2 ? 1 : tensor.shape[head_axis],
          .length = tensor.shape[length_axis],
          .size = tensor.shape.back(),
          .length_axis = length_axis};
}

PackedTokens packed_tokens(const Dimensions& side, std::optional<std::int64_t> longest) {
  return {(side.batch * side.length).value(),
          std::clamp<std::int64_t>(longest.value_or(side.length), 0, side.length)};
}

AttentionMask mask_of(Operands& op, AttentionMask::Corner corner) {
  AttentionMask mask{.corner = corner};
  // The memory-efficient backend numbers its masks: none, causal from the top left, causal from the bottom
  // right.
  const std::optional<std::int64_t> mask_type = op.integer("custom_mask_type");
  if (mask_type == 2) mask.corner = bottom_right;
  const auto causal = mask_type
                          ? mask_type
                          : op.integer("is_causal", op.takes("is_causal") ? std::optional(0) : std::nullopt);
  if (!causal) op.assume("causal flag not recorded, taken as false");

  if (const auto left = op.integer("window_size_left"); left >= 0) mask.behind = left;
  if (const auto right = op.integer("window_size_right"); right >= 0) mask.ahead = right;
  if (const auto window = op.integers("window"); window && window->size() == 2) {
    if (window->front() >= 0) mask.behind = window->front();
    if (window->back() >= 0) mask.ahead = window->back();
  } else if (!window && op.takes("window") && !op.is_python_call()) {
    op.bound_from_above("its window, if it has one, was not recorded");  // the profiler drops tuples
  }
  if (const auto chunk = op.integer("chunk"); chunk > 0) {
    mask.behind = std::min(mask.behind.value_or(*chunk), *chunk - 1);
    mask.ahead = std::min(mask.ahead.value_or(*chunk), *chunk - 1);
    op.bound_from_above("chunks are counted as a sliding window");
  }
  if (const auto window = op.integer("window_size"); window > 0) mask.behind = *window - 1;
  if (causal.value_or(0) != 0) mask.ahead = 0;
  return mask;
}

/// flash_attn can take its operands stacked, as [..., 3 or 2, heads, size].
Tensor operand(Operands& op, std::string_view name) {
  if (op.takes(name)) return op.tensor(name);
  Tensor stacked = op.tensor("stacked");
  require(stacked.rank() >= 4, "the stacked operands have too few dimensions");
  stacked.shape.erase(stacked.shape.end() - 3);
  return {stacked.shape, {}, stacked.dtype};
}

/// Keys that are not packed themselves have a row of their batch for each sequence.
Count packed_pairs(Operands& op, std::int64_t sequences, const Dimensions& q, const Dimensions& k,
                   const AttentionMask& mask) {
  op.bound_from_above("sequence lengths are data");
  const PackedTokens queries = packed_tokens(q, op.integer("max_q"));
  // Keys that are stacked with the queries are divided as they are.
  const PackedTokens keys = op.takes("query") ? packed_tokens(k, op.integer("max_k")) : queries;
  return most_packed_pairs(sequences, queries, keys, mask);
}

/// An op that takes `grad` is a backward one. It reads the inputs, the output and its gradient, and writes a
/// gradient for each input.
Cost attend(Operands& op, Layout layout, AttentionMask::Corner corner) {
  const Tensor query = operand(op, "query");
  Tensor key = operand(op, "key");
  Tensor value = operand(op, "value");
  const AttentionMask mask = mask_of(op, corner);
  if (op.optional_tensor("page_table")) lack("the lengths of paged keys are data");
  const std::optional<Tensor> offsets = op.optional_tensor("cum_seq_q");
  const std::int64_t sequences = offsets ? element_count(offsets->shape).value() - 1 : 0;
  const bool is_packed = sequences > 0 && (query.rank() == 3 || op.takes("custom_mask_type"));
  if (is_packed) layout = sequence_first;
  const Dimensions q = dimensions_of(query, layout);
  const Dimensions k = dimensions_of(key, layout);
  const Dimensions v = dimensions_of(value, layout);
  require(q.size == k.size && k.length == v.length, "the query, key and value do not fit together");
  const Count batch = is_packed ? q.batch : std::max(q.batch, k.batch);
  const Count pairs =
      is_packed ? packed_pairs(op, sequences, q, k, mask) : batch * kept_pairs(q.length, k.length, mask);
  if (op.optional_tensor("used_keys")) op.bound_from_above("the number of keys in use is data");

  const Count gradients = dense_bytes(query) + dense_bytes(key) + dense_bytes(value);
  if (!is_packed)
    key.shape[k.length_axis] = value.shape[v.length_axis] = visible_keys(q.length, k.length, mask);
  const Count read = bytes_of(query) + bytes_of(key) + bytes_of(value) + bytes_of_each(op, "attn_mask");
  const Dtype result = size_of(query.dtype) == 1 ? Dtype::bf16 : query.dtype;  // fp8 is widened
  const Count written = batch * q.heads * q.length * v.size * size_of(result);
  const Work backward{2 * pairs * q.heads * (3 * Count(q.size) + 2 * Count(v.size)),
                      read + 2 * written + gradients};

  const Attention problem{.batch = batch.value(),
                          .sequences = is_packed ? sequences : 0,
                          .heads = q.heads,
                          .kv_heads = k.heads,
                          .queries = q.length,
                          .keys = k.length,
                          .head_size = q.size,
                          .value_size = v.size,
                          .behind = mask.behind,
                          .ahead = mask.ahead};
  Cost cost{backward, problem, query.dtype, query.shape};
  if (op.takes("grad")) return cost;
  cost.work = {2 * pairs * q.heads * (Count(q.size) + v.size), read + written};
  cost.output_shape->back() = v.size;
  cost.backward = backward;
  return cost;
}

// FlashAttention on the GPU aligns a causal mask to the bottom right. Every other backend follows the public
// op.
Cost sdpa(Operands& op) { return attend(op, heads_first, top_left); }
Cost sdpa_flash(Operands& op) { return attend(op, heads_first, bottom_right); }
Cost efficient(Operands& op) { return attend(op, sequence_first, top_left); }

/// In a forward pass the keys may be a cache, and a serving step may tell the lengths of packed sequences.
Cost flash(Operands& op) {
  if (op.takes("grad") || !op.takes("key")) return attend(op, sequence_first, bottom_right);
  std::optional<Tensor> pages = op.optional_tensor("page_table");
  if (!pages && op.takes("cum_seq_q"))
    pages = first_of(integer_tensors(op, 2));  // aiter's has no fixed place
  const auto has = [&](std::string_view name) { return op.optional_tensor(name).has_value(); };
  const bool is_cache = op.takes("new_key") && (has("used_keys") || has("cache_rows") || has("value_query"));
  if (pages || is_cache || (op.surroundings().batch && has("cum_seq_q")))
    return flash_over_cache(op, pages, mask_of(op, bottom_right));
  return attend(op, sequence_first, bottom_right);
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"scaled_dot_product_attention _scaled_dot_product_attention_math", "attention", sdpa,
     "query key value attn_mask _ is_causal"},
    {"_scaled_dot_product_flash_attention", "attention", sdpa_flash,
     "query key value _ is_causal _ _ | query key value _ _ _ _ is_causal _ _"},
    {"_scaled_dot_product_flash_attention_backward", "attention", sdpa_flash,
     "grad query key value _ _ _ _ _ _ _ is_causal"},
    {"_flash_attention_forward", "attention", flash,
     "query key value cum_seq_q _ max_q max_k _ is_causal _ _ window_size_left window_size_right used_keys _ page_table |"
     "query key value cum_seq_q _ max_q max_k _ is_causal _ _ _ _ _ window_size_left window_size_right used_keys _"},
    {"_flash_attention_forward_no_dropout_inplace", "attention", flash,
     "_ query key value cum_seq_q _ max_q max_k _ is_causal _ _ window_size_left window_size_right used_keys _ "
     "page_table"},
    {"_flash_attention_backward", "attention", flash,
     "grad query key value _ _ cum_seq_q _ max_q max_k _ is_causal _ _ _ window_size_left window_size_right"},
    {"_scaled_dot_product_flash_attention_for_cpu", "attention", sdpa, "query key value _ is_causal attn_mask"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", "attention", sdpa,
     "grad query key value _ _ _ is_causal attn_mask"},
    {"_scaled_dot_product_efficient_attention", "attention", sdpa,
     "query key value attn_mask _ _ is_causal _ | query key value _ is_causal"},
    {"_scaled_dot_product_efficient_attention_backward", "attention", sdpa,
     "grad query key value attn_mask _ _ _ _ _ _ is_causal"},
    {"_efficient_attention_forward", "attention", efficient,
     "query key value attn_mask cum_seq_q _ max_q max_k _ custom_mask_type _ _ used_keys window_size |"
     "query key value attn_mask cum_seq_q _ max_q _ custom_mask_type _ _ _ used_keys"},
    {"_efficient_attention_backward", "attention", efficient,
     "grad query key value attn_mask _ cum_seq_q _ max_q max_k _ _ _ _ custom_mask_type _ _ _ window_size"},
    {"_scaled_dot_product_cudnn_attention", "attention", sdpa,
     "query key value attn_mask _ _ is_causal _ _ | query key value _ is_causal _ _"},
    {"_cudnn_attention_forward", "attention", sdpa,
     "query key value attn_mask cum_seq_q _ max_q max_k _ _ is_causal _ _ used_keys page_table"},
    {"_scaled_dot_product_cudnn_attention_backward _cudnn_attention_backward", "attention", sdpa,
     "grad query key value _ _ _ _ attn_mask cum_seq_q _ max_q max_k _ is_causal"},
    {"_scaled_dot_product_fused_attention_overrideable", "attention", sdpa, "query key value attn_mask _ is_causal"},
    {"_scaled_dot_product_fused_attention_overrideable_backward", "attention", sdpa,
     "grad query key value attn_mask _ _ _ _ _ _ _ _ is_causal"},

    // The flash_attn package: its autograd functions, and the ops that versions 2.7 and 3 run inside them.
    {"FlashAttnFunc", "attention", flash, "query key value _ _ is_causal window"},
    {"flash_attn::_flash_attn_forward", "attention", flash,
     "query key value _ _ is_causal window_size_left window_size_right"},
    {"FlashAttnQKVPackedFunc", "attention", flash, "stacked _ _ is_causal window"},
    {"FlashAttnKVPackedFunc", "attention", flash, "query stacked _ _ is_causal window"},
    {"FlashAttnVarlenFunc", "attention", flash,
     "query key value cum_seq_q _ max_q max_k _ _ is_causal window |"
     "query key value cum_seq_q _ _ used_keys max_q max_k _ is_causal _ _ _ _ window chunk _ _ _ _ _ _"},
    {"FlashAttnVarlenQKVPackedFunc", "attention", flash, "stacked cum_seq_q max_q _ _ is_causal window"},
    {"FlashAttnVarlenKVPackedFunc", "attention", flash, "query stacked cum_seq_q _ max_q max_k _ _ is_causal window"},
    {"flash_attn::_flash_attn_varlen_forward", "attention", flash,
     "query key value cum_seq_q _ max_q max_k _ _ is_causal window_size_left window_size_right _ _ _ page_table"},
    {"flash_attn::_flash_attn_backward", "attention", flash,
     "grad query key value _ _ _ _ _ _ _ is_causal window_size_left window_size_right"},
    {"flash_attn::_flash_attn_varlen_backward", "attention", flash,
     "grad query key value _ _ _ _ _ cum_seq_q _ max_q max_k _ _ is_causal window_size_left window_size_right"},
    {"flash_attn_3::fwd flash_attn_3::_flash_attn_forward _vllm_fa3_C::fwd sgl_kernel::fwd", "attention", flash,
     "query key value new_key new_value value_query _ cum_seq_q _ _ _ used_keys max_q max_k page_table cache_rows "
     "_ _ _ _ _ _ _ _ is_causal window_size_left window_size_right chunk"},
    {"flash_attn_3::_flash_attn_backward", "attention", flash,
     "grad query key value _ _ cum_seq_q _ _ used_keys max_q max_k _ _ _ _ is_causal window_size_left "
     "window_size_right"},
    {"flash_attn_3::bwd", "attention", flash,
     "grad query key value _ _ _ _ _ cum_seq_q _ _ used_keys max_q max_k _ is_causal window_size_left "
     "window_size_right"},

    // The builds and ports of it in vLLM, SGLang and aiter.
    {"_vllm_fa2_C::varlen_fwd", "attention", flash,
     "query key value _ cum_seq_q _ used_keys _ page_table _ max_q max_k _ _ _ is_causal window_size_left "
     "window_size_right"},
    {"_vllm_fa2_C::fwd_kvcache", "attention", flash,
     "query key value new_key new_value used_keys _ _ cache_rows _ page_table _ _ _ is_causal window_size_left "
     "window_size_right"},
    {"sglang::flash_attn_varlen_func_op sglang::flash_attn_varlen_func_op_lse", "attention", flash,
     "query key value cum_seq_q _ max_q max_k _ used_keys page_table _ is_causal value_query _ _ _ window chunk"},
    {"aiter::mha_fwd aiter::fmha_v3_fwd", "attention", flash,
     "query key value _ _ is_causal window_size_left window_size_right"},
    {"aiter::mha_bwd aiter::fmha_v3_bwd", "attention", flash,
     "grad query key value _ _ _ _ is_causal window_size_left window_size_right"},
    {"aiter::mha_varlen_fwd aiter::fmha_v3_varlen_fwd", "attention", flash,
     "query key value cum_seq_q _ max_q max_k _ _ _ _ _ is_causal window_size_left window_size_right"},
    {"aiter::mha_varlen_bwd aiter::fmha_v3_varlen_bwd", "attention", flash,
     "grad query key value _ _ cum_seq_q _ max_q max_k _ _ _ is_causal window_size_left window_size_right"},
    {"aiter::mha_batch_prefill", "attention", flash,
     "query key value cum_seq_q _ page_table max_q max_k _ _ _ _ is_causal window_size_left window_size_right"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> attention_ops() { return ops; }

// Every backend begins with the same tensors. Its causal flag comes from the public op around it.
const OpSpec* unlisted_attention_backend(std::string_view base_name) {
  static constexpr OpSpec forward{"", "attention", sdpa, "query key value", plain, Family::attention};
  static constexpr OpSpec backward{"", "attention", sdpa, "grad query key value", plain, Family::attention};
  if (!base_name.starts_with("_scaled_dot_product_") || !contains(base_name, "attention")) return nullptr;
  return contains(base_name, "backward") ? &backward : &forward;
}

}  // namespace kprof
