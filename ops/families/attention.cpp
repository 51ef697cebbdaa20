#include <algorithm>

#include "core/text.h"
#include "ops/families/attention_mask.h"
#include "ops/families/tables.h"
#include "ops/operands.h"

namespace kprof {
namespace {

using enum AttentionMask::Corner;

/// The public ops take [batch, heads, sequence, size]. The ops beneath them take [batch, sequence, heads,
/// size], or [all tokens, heads, size] for sequences of varying length.
enum class Layout : std::uint8_t { heads_first, sequence_first };

struct Dimensions {
  Count batch = 1;
  std::int64_t heads = 1;
  std::int64_t length = 0;
  std::int64_t size = 0;
  std::size_t length_axis = 0;
};

Dimensions dimensions_of(const Tensor& tensor, Layout layout) {
  const std::size_t rank = tensor.rank();
  require(rank >= (layout == Layout::heads_first ? 2U : 3U), "an operand has too few dimensions");
  const std::size_t length_axis = layout == Layout::heads_first ? rank - 2 : rank - 3;
  const std::size_t head_axis = layout == Layout::heads_first ? rank - 3 : rank - 2;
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

class AttentionCall {
 public:
  AttentionCall(Operands& op, Layout layout, AttentionMask::Corner corner)
      : query_(operand(op, "query")),
        key_(operand(op, "key")),
        value_(operand(op, "value")),
        mask_(mask_of(op, corner)) {
    if (op.optional_tensor("page_table")) lack("the lengths of paged keys are data");
    const std::optional<Tensor> offsets = op.optional_tensor("cum_seq_q");
    const bool is_packed =
        offsets && element_count(offsets->shape) > 1 && (query_.rank() == 3 || op.takes("custom_mask_type"));
    if (is_packed) layout = Layout::sequence_first;
    q_ = dimensions_of(query_, layout);
    k_ = dimensions_of(key_, layout);
    v_ = dimensions_of(value_, layout);
    require(q_.size == k_.size && k_.length == v_.length, "the query, key and value do not fit together");
    if (!is_packed) q_.batch = std::max(q_.batch, k_.batch);

    Tensor keys_read = key_;
    Tensor values_read = value_;
    if (is_packed) {
      count_packed_pairs(op, element_count(offsets->shape) - 1);
    } else {
      pairs_ = q_.batch * kept_pairs(q_.length, k_.length, mask_);
      keys_read.shape[k_.length_axis] = values_read.shape[v_.length_axis] =
          visible_keys(q_.length, k_.length, mask_);
    }
    if (op.optional_tensor("used_keys")) op.bound_from_above("the number of keys in use is data");
    input_bytes_ = bytes_of(query_) + bytes_of(keys_read) + bytes_of(values_read) +
                   bytes_of(op.optional_tensor("attn_mask"));
  }

  Cost forward() const {
    Cost result = cost(work(Count(q_.size) + v_.size, input_bytes_ + output_bytes()));
    result.output_shape->back() = v_.size;
    result.backward = backward_work();
    return result;
  }

  Cost backward() const { return cost(backward_work()); }

 private:
  Work work(Count multiplies_per_pair, Count bytes) const {
    return {2 * pairs_ * q_.heads * multiplies_per_pair, bytes};
  }

  /// Reads the inputs, the output and its gradient, and writes a gradient for each input.
  Work backward_work() const {
    Count bytes = input_bytes_ + 2 * output_bytes();
    for (const Tensor* input : {&query_, &key_, &value_}) bytes += bytes_of(input->shape, input->dtype);
    return work(3 * Count(q_.size) + 2 * Count(v_.size), bytes);
  }

  /// Keys that are not packed themselves have a row of their batch for each sequence.
  void count_packed_pairs(Operands& op, Count sequences) {
    const PackedTokens queries = packed_tokens(q_, op.integer("max_q"));
    // Keys that are stacked with the queries are divided as they are.
    const PackedTokens keys = op.takes("query") ? packed_tokens(k_, op.integer("max_k")) : queries;
    pairs_ = most_packed_pairs(sequences.value(), queries, keys, mask_);
    sequences_ = sequences;
    op.bound_from_above("sequence lengths are data");
  }

  Count output_bytes() const {
    const Dtype dtype =
        size_of(query_.dtype) == 1 ? Dtype::bf16 : query_.dtype;  // fp8 attention widens its result
    return q_.batch * q_.heads * q_.length * v_.size * size_of(dtype);
  }

  Cost cost(Work work) const {
    const Attention problem{.batch = q_.batch.value(),
                            .sequences = sequences_.value(),
                            .heads = q_.heads,
                            .kv_heads = k_.heads,
                            .queries = q_.length,
                            .keys = k_.length,
                            .head_size = q_.size,
                            .value_size = v_.size,
                            .behind = mask_.behind,
                            .ahead = mask_.ahead};
    return {work, problem, query_.dtype, query_.shape};
  }

  Tensor query_, key_, value_;
  AttentionMask mask_;
  Dimensions q_, k_, v_;
  Count sequences_;  // zero unless packed
  Count pairs_;      // for one head, over the whole batch
  Count input_bytes_;
};

template <Layout layout, AttentionMask::Corner corner>
Cost forward(Operands& op) {
  return AttentionCall(op, layout, corner).forward();
}

template <Layout layout, AttentionMask::Corner corner>
Cost backward(Operands& op) {
  return AttentionCall(op, layout, corner).backward();
}

using enum Layout;

// FlashAttention on the GPU aligns a causal mask to the bottom right. Every other backend follows the public
// op.
// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    {"scaled_dot_product_attention _scaled_dot_product_attention_math", "attention", forward<heads_first, top_left>,
     "query key value attn_mask _ is_causal"},
    {"_scaled_dot_product_flash_attention", "attention", forward<heads_first, bottom_right>,
     "query key value _ is_causal _ _ | query key value _ _ _ _ is_causal _ _"},
    {"_scaled_dot_product_flash_attention_backward", "attention", backward<heads_first, bottom_right>,
     "_ query key value _ _ _ _ _ _ _ is_causal"},
    {"_flash_attention_forward", "attention", forward<sequence_first, bottom_right>,
     "query key value cum_seq_q _ max_q max_k _ is_causal _ _ window_size_left window_size_right used_keys _ page_table |"
     "query key value cum_seq_q _ max_q max_k _ is_causal _ _ _ _ _ window_size_left window_size_right used_keys _"},
    {"_flash_attention_forward_no_dropout_inplace", "attention", forward<sequence_first, bottom_right>,
     "_ query key value cum_seq_q _ max_q max_k _ is_causal _ _ window_size_left window_size_right used_keys _ "
     "page_table"},
    {"_flash_attention_backward", "attention", backward<sequence_first, bottom_right>,
     "_ query key value _ _ cum_seq_q _ max_q max_k _ is_causal _ _ _ window_size_left window_size_right"},
    {"_scaled_dot_product_flash_attention_for_cpu", "attention", forward<heads_first, top_left>,
     "query key value _ is_causal attn_mask"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", "attention", backward<heads_first, top_left>,
     "_ query key value _ _ _ is_causal attn_mask"},
    {"_scaled_dot_product_efficient_attention", "attention", forward<heads_first, top_left>,
     "query key value attn_mask _ _ is_causal _ | query key value _ is_causal"},
    {"_scaled_dot_product_efficient_attention_backward", "attention", backward<heads_first, top_left>,
     "_ query key value attn_mask _ _ _ _ _ _ is_causal"},
    {"_efficient_attention_forward", "attention", forward<sequence_first, top_left>,
     "query key value attn_mask cum_seq_q _ max_q max_k _ custom_mask_type _ _ used_keys window_size |"
     "query key value attn_mask cum_seq_q _ max_q _ custom_mask_type _ _ _ used_keys"},
    {"_efficient_attention_backward", "attention", backward<sequence_first, top_left>,
     "_ query key value attn_mask _ cum_seq_q _ max_q max_k _ _ _ _ custom_mask_type _ _ _ window_size"},
    {"_scaled_dot_product_cudnn_attention", "attention", forward<heads_first, top_left>,
     "query key value attn_mask _ _ is_causal _ _ | query key value _ is_causal _ _"},
    {"_cudnn_attention_forward", "attention", forward<heads_first, top_left>,
     "query key value attn_mask cum_seq_q _ max_q max_k _ _ is_causal _ _ used_keys page_table"},
    {"_scaled_dot_product_cudnn_attention_backward _cudnn_attention_backward", "attention", backward<heads_first, top_left>,
     "_ query key value _ _ _ _ attn_mask cum_seq_q _ max_q max_k _ is_causal"},
    {"_scaled_dot_product_fused_attention_overrideable", "attention", forward<heads_first, top_left>,
     "query key value attn_mask _ is_causal"},
    {"_scaled_dot_product_fused_attention_overrideable_backward", "attention", backward<heads_first, top_left>,
     "_ query key value attn_mask _ _ _ _ _ _ _ _ is_causal"},

    // The flash_attn package: its autograd functions, and the ops that versions 2.7 and 3 run inside them.
    {"FlashAttnFunc", "attention", forward<sequence_first, bottom_right>, "query key value _ _ is_causal window"},
    {"flash_attn::_flash_attn_forward", "attention", forward<sequence_first, bottom_right>,
     "query key value _ _ is_causal window_size_left window_size_right"},
    {"FlashAttnQKVPackedFunc", "attention", forward<sequence_first, bottom_right>, "stacked _ _ is_causal window"},
    {"FlashAttnKVPackedFunc", "attention", forward<sequence_first, bottom_right>, "query stacked _ _ is_causal window"},
    {"FlashAttnVarlenFunc", "attention", forward<sequence_first, bottom_right>,
     "query key value cum_seq_q _ max_q max_k _ _ is_causal window |"
     "query key value cum_seq_q _ _ used_keys max_q max_k _ is_causal _ _ _ _ window chunk _ _ _ _ _ _"},
    {"FlashAttnVarlenQKVPackedFunc", "attention", forward<sequence_first, bottom_right>,
     "stacked cum_seq_q max_q _ _ is_causal window"},
    {"FlashAttnVarlenKVPackedFunc", "attention", forward<sequence_first, bottom_right>,
     "query stacked cum_seq_q _ max_q max_k _ _ is_causal window"},
    {"flash_attn::_flash_attn_varlen_forward", "attention", forward<sequence_first, bottom_right>,
     "query key value cum_seq_q _ max_q max_k _ _ is_causal window_size_left window_size_right _ _ _ page_table"},
    {"flash_attn::_flash_attn_backward", "attention", backward<sequence_first, bottom_right>,
     "_ query key value _ _ _ _ _ _ _ is_causal window_size_left window_size_right"},
    {"flash_attn::_flash_attn_varlen_backward", "attention", backward<sequence_first, bottom_right>,
     "_ query key value _ _ _ _ _ cum_seq_q _ max_q max_k _ _ is_causal window_size_left window_size_right"},
    {"flash_attn_3::fwd", "attention", forward<sequence_first, bottom_right>,
     "query key value _ _ _ _ cum_seq_q _ _ _ used_keys max_q max_k page_table _ _ _ _ _ _ _ _ _ is_causal "
     "window_size_left window_size_right chunk"},
    {"flash_attn_3::bwd", "attention", backward<sequence_first, bottom_right>,
     "_ query key value _ _ _ _ _ cum_seq_q _ _ used_keys max_q max_k _ is_causal window_size_left "
     "window_size_right"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> attention_ops() { return ops; }

// Every backend begins with the same tensors. Its causal flag comes from the public op around it.
const OpSpec* unlisted_attention_backend(std::string_view base_name) {
  constexpr auto plain = OpSpec::Kind::plain;
  static constexpr OpSpec any_forward{
      "", "attention", forward<heads_first, top_left>, "query key value", plain, Family::attention};
  static constexpr OpSpec any_backward{
      "", "attention", backward<heads_first, top_left>, "_ query key value", plain, Family::attention};
  if (!base_name.starts_with("_scaled_dot_product_") || !contains(base_name, "attention")) return nullptr;
  return contains(base_name, "backward") ? &any_backward : &any_forward;
}

}  // namespace kprof
