#include "core/text.h"
#include "ops/libraries/function_operands.h"
#include "ops/libraries/training_tables.h"

// Transformer Engine's attention, and the `tex_ts` ops that its layers run in version 1. The layers
// themselves are in fused_linear.cpp.

namespace kprof {
namespace {

/// The type that an argument gives as a number of the library's own. It keeps fp8 in tensors of bytes.
Dtype stated_type(const Operands& op, std::string_view name, Dtype usual) {
  using enum Dtype;
  constexpr std::array types{f32, f16, bf16, f8e4m3, f8e5m2};
  constexpr std::int64_t first = 3;
  const std::int64_t number = op.integer(name).value_or(-1);
  return number >= first && number < first + std::ssize(types) ? types[number - first] : usual;
}

/// One matrix, or one for each group.
TensorList matrices_of(Operands& op, std::string_view name, std::string_view type) {
  const Dtype dtype = stated_type(op, type, Dtype::unknown);
  if (const std::optional<TensorList> list = op.tensor_list(name, dtype)) return *list;
  return {op.tensor(name)};
}

/// How the two sides of a product are stored, and its sizes. cuBLAS reads by columns, so `b` is on the left.
Gemm gemm_of(const Operands& op, const Tensor& a, const Tensor& b) {
  if (!op.integer("transa") || !op.integer("transb")) lack("which operands are transposed was not recorded");
  Gemm gemm{.m = rows_of(b.shape).value(),
            .n = rows_of(a.shape).value(),
            .k = b.shape.back(),
            .a_transposed = op.integer("transb") != 0,
            .b_transposed = op.integer("transa") != 0};
  std::int64_t depth = a.shape.back();
  if (gemm.a_transposed) std::swap(gemm.m, gemm.k);
  if (!gemm.b_transposed) std::swap(gemm.n, depth);
  require(gemm.k == depth, "the inner dimensions differ");
  return gemm;
}

/// Groups differ in their tokens, which are `m`, or `k` for a weight's gradient.
Cost product(Operands& op) {
  const TensorList a = matrices_of(op, "a", "a_type");
  const TensorList b = matrices_of(op, "b", "b_type");
  require(!a.empty() && a.size() == b.size(), "the two sides have different numbers of groups");
  const std::optional<Tensor> out = op.optional_tensor("result");
  const Dtype result = out ? out->dtype : stated_type(op, "result_type", b[0].dtype);
  const int passes = op.integer("accumulate") == 1 ? 2 : 1;
  Work work{0, bytes_of_each(op, "bias before_gelu")};
  Gemm total = gemm_of(op, a[0], b[0]);
  Count tokens;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Gemm gemm = gemm_of(op, a[i], b[i]);
    const Count outputs = Count(gemm.m) * gemm.n;
    tokens += gemm.a_transposed ? gemm.k : gemm.m;
    if (gemm.m == 0 || gemm.k == 0) continue;
    work = work +
           Work{2 * outputs * gemm.k, bytes_of(a[i]) + bytes_of(b[i]) + passes * outputs * size_of(result)};
  }
  (total.a_transposed ? total.k : total.m) = tokens.value();
  return {work, total, a[0].dtype == Dtype::u8 ? stated_type(op, "a_type", Dtype::f8e4m3) : a[0].dtype};
}

template <bool is_gated>
Cost convert(Operands& op) {
  const Tensor input = op.tensor("input");
  const Dtype dtype = stated_type(op, "result_type", input.dtype);
  const Tensor result = is_gated ? half_of(input, dtype) : Tensor{input.shape, {}, dtype};
  return streaming_cost(input, result, element_count(result.shape), bytes_of(input));
}

/// Takes apart operands that are stacked along the axis before the heads, or after them.
Tensor unstacked(Tensor stack, std::int64_t count) {
  require(stack.rank() >= 4, "the stacked operands have too few dimensions");
  const auto axis = std::find(stack.shape.end() - 3, stack.shape.end() - 1, count);
  require(axis != stack.shape.end() - 1, "no dimension holds the stacked operands");
  stack.shape.erase(axis);
  return {stack.shape, {}, stack.dtype};
}

/// The query, key and value, and any bias.
TensorList attention_operands(Operands& op) {
  if (op.name().ends_with("_qkvpacked")) {
    const Tensor each = unstacked(floating_tensors(op, 3, 1)[0], 3);
    return {each, each, each};
  }
  if (!op.name().ends_with("_kvpacked")) return floating_tensors(op, 3, 3);
  const TensorList given = floating_tensors(op, 3, 2);
  return {given[0], unstacked(given[1], 2), unstacked(given[1], 2)};
}

/// The layout is a string, which the profiler drops. The batch is the axis that fits the offsets of the
/// sequences, or else the one that keys of another length share.
bool is_sequence_first(Operands& op, const Tensor& query, const Tensor& key, std::optional<Count> sequences) {
  const Shape& q = query.shape;
  if (q[0] != key.shape[0] || q[1] != key.shape[1]) return q[0] != key.shape[0];
  if (sequences == q[0] || sequences == q[1]) return sequences == q[1];
  if (q[0] != q[1]) op.assume("layout not recorded, so the longer axis is taken as the sequence");
  return q[0] > q[1];
}

bool names_causal_mask(std::string_view kernel) {
  const std::string name = to_lower(kernel);
  return contains(name, "_causal") && !contains(name, "non_causal") && !contains(name, "no_causal");
}

/// The operands are [sequence, batch, heads, size], [batch, sequence, heads, size] or [tokens, heads, size].
/// The integers begin with `is_training` and the two longest lengths. Each of `ranks` has as many keys.
Cost attend(Operands& op, std::int64_t ranks) {
  TensorList operands = attention_operands(op);
  const TensorList tensors = op.all_tensors();
  const auto offsets =
      std::ranges::find_if(tensors, [](const Tensor& t) { return t.rank() == 1 && t.dtype == Dtype::i32; });
  const auto is_page_table = [](const Tensor& t) { return t.rank() > 1 && t.dtype == Dtype::i32; };
  if (std::ranges::any_of(tensors, is_page_table)) lack("the lengths of paged keys are data");
  const std::size_t rank = operands[0].rank();
  require(rank <= 4 && operands[1].rank() == rank && operands[2].rank() == rank,
          "the operands' ranks differ");
  const bool has_offsets = offsets != tensors.end() && offsets->shape[0] > 1;
  if (rank == 3 && (!has_offsets || ranks > 1)) lack("the lengths of its packed sequences were not recorded");
  const auto sequences = has_offsets ? std::optional(Count(offsets->shape[0] - 1)) : std::nullopt;
  const bool is_swapped = rank == 4 && is_sequence_first(op, operands[0], operands[1], sequences);

  Arguments call;
  for (std::size_t i = 0; i < 3; ++i) {
    Shape shape = operands[i].shape;
    if (is_swapped) std::swap(shape[0], shape[1]);
    if (i > 0) shape[1] = (Count(shape[1]) * ranks).value();
    call.items.push_back({Tensor{shape, {}, operands[i].dtype}});
  }
  if (operands.size() > 3) call.items.push_back({operands[3], "attn_mask"});
  if (rank == 3) call.items.push_back({*offsets, "cum_seq_q"});
  if (const IntegerList numbers = op.all_integers(); rank == 3 && numbers.size() > 2 && numbers[1] > 1) {
    call.items.push_back({numbers[1], "max_q"});
    call.items.push_back({numbers[2] > 1 ? numbers[2] : numbers[1], "max_k"});
  }
  const bool is_causal = ranks == 1 && names_causal_mask(op.surroundings().kernel);
  call.items.push_back({std::int64_t{is_causal}, "is_causal"});
  op.bound_from_above(is_causal ? "its window, if it has one, was not recorded"
                                : "its mask was not recorded");
  return op.cost_as("_flash_attention_forward", call);
}

Cost fused_attention(Operands& op) { return attend(op, 1); }

/// With context parallelism, keys and values go round a ring of ranks.
Cost ring_attention(Operands& op) {
  const std::optional<IntegerList> ranks = op.first_integer_list();
  if (!ranks || ranks->empty()) lack("the ranks that share the sequence were not recorded");
  return attend(op, std::ssize(*ranks));
}

// clang-format off
constexpr auto products = std::to_array<OpSpec>({
    {"tex_ts::te_gemm_ts", "te_gemm", product,
     "a _ _ a_type transa b _ _ b_type transb result _ result_type _ bias _ before_gelu _ _ _ accumulate _"},
    {"tex_ts::te_grouped_gemm_ts", "te_gemm", product,
     "a _ _ a_type transa b _ _ b_type transb _ _ _ result_type _ _ _ _ _ _ _ accumulate _"},
    {"tex_ts::te_grouped_gemm_single_output_ts", "te_gemm", product,
     "a _ _ a_type transa b _ _ b_type transb _ result _ _ result_type _ _ _ _ _ _ _ accumulate _"},
});

constexpr auto pointwise = std::to_array<OpSpec>({
    {"tex_ts::gelu_ts tex_ts::qgelu_ts tex_ts::relu_ts tex_ts::srelu_ts", "activation", convert<false>,
     "input _ _ _ _ result_type"},
    {"tex_ts::swiglu_ts tex_ts::geglu_ts tex_ts::reglu_ts", "gated_activation", convert<true>,
     "input _ _ _ _ result_type"},
    {"tex_ts::cast_to_fp8_ts", "quantize", convert<false>, "input _ _ _ _ result_type"},
    {"tex_ts::cast_to_fp8_noalloc_ts", "quantize", convert<false>, "input _ _ _ _ _ result_type"},
    {"tex_ts::cast_from_fp8_ts", "dequantize", convert<false>, "input _ _ _ result_type"},
});

constexpr auto attention = std::to_array<OpSpec>({
    {"FusedAttnFunc FusedAttnFunc_qkvpacked FusedAttnFunc_kvpacked FusedAttentionWithScoreModFunc",
     "attention", fused_attention},
    {"AttnFuncWithCPAndKVP2P AttnFuncWithCPAndKVAllGather AttnFuncWithCPAndQKVOA2A", "attention",
     ring_attention},
});
// clang-format on

}  // namespace

std::span<const OpSpec> transformer_engine_product_ops() { return products; }
std::span<const OpSpec> transformer_engine_pointwise_ops() { return pointwise; }
std::span<const OpSpec> transformer_engine_attention_ops() { return attention; }

}  // namespace kprof
