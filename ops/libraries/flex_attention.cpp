#include "ops/libraries/flex_attention.h"

#include "ops/libraries/function_operands.h"

// The buffers are:
//
//     forward    query key value logsumexp [maxima]      block mask...  captured tensors...  output
//     decoding   query key value maxima sums             block mask...  captured tensors...  partial outputs
//     backward   query key value logsumexp delta do dq dv   block mask...  captured tensors...  dk
//
// An operand that is a view is recorded as the buffer behind it, which may be [batch, sequence, heads, size],
// or a projection's [tokens, heads * size]. Only what the template writes is surely [batch, heads,
// sequence...].

namespace kprof {
namespace {

bool is_part_of_mask(const Tensor& buffer) { return buffer.dtype == Dtype::i32 && buffer.rank() >= 3; }

/// With no mask there is one block, and the lists of full blocks are empty.
bool keeps_everything(const TensorList& buffers) {
  const TensorList mask = filtered(buffers, is_part_of_mask);
  return element_count(mask) == std::ssize(mask) &&
         std::ranges::any_of(buffers, [](const Tensor& buffer) { return element_count(buffer.shape) == 0; });
}

/// The [batch, heads, length] of keys or values of `size`, for queries of [batch, heads, length].
Shape extent_of_keys(Operands& op, const Tensor& keys, std::int64_t size, const Shape& queries) {
  const auto is_shared = [&](std::int64_t heads) { return heads > 0 && queries[1] % heads == 0; };
  const Shape& shape = keys.shape;
  if (keys.rank() == 4 && is_shared(shape[1])) return {shape[0], shape[1], shape[2]};
  if (keys.rank() == 4 && is_shared(shape[2])) return {shape[0], shape[2], shape[1]};
  const std::int64_t tokens = rows_of(shape).value();
  require(size > 0 && shape.back() % size == 0 && is_shared(shape.back() / size) && queries[0] > 0 &&
              tokens % queries[0] == 0,
          "its buffers do not show the keys' shape");
  op.assume("shape of the keys taken from the buffer that they are a view of");
  return {queries[0], shape.back() / size, tokens / queries[0]};
}

}  // namespace

bool has_block_mask(const TensorList& buffers) {
  return std::ranges::count_if(buffers, is_part_of_mask) >= 2;
}

Cost flex_attention(Operands& op, const TensorList& buffers) {
  const auto mask = std::ranges::find_if(buffers, is_part_of_mask) - buffers.begin();
  const bool is_backward = mask >= 8;
  require(mask >= 4 && buffers[3].rank() >= 3 && buffers.back().rank() >= 4,
          "its buffers do not show the attention's shape");
  const Shape& statistics = buffers[3].shape;
  const Shape queries{statistics.front(), statistics[statistics.size() - 2], statistics.back()};

  // Of the buffers that would tell, the first that has its heads apart.
  const auto clearest = [&](std::size_t first, std::size_t second, std::size_t gradient) -> const Tensor& {
    for (const std::size_t i : {first, second, is_backward ? gradient : first}) {
      if (buffers[i].rank() >= 4) return buffers[i];
    }
    return buffers[first];
  };
  const Tensor& query = clearest(0, 1, 6);
  const Tensor& output = is_backward ? clearest(2, 5, 7) : buffers.back();
  require(output.rank() >= 4, "its buffers do not show the values' size");
  const std::int64_t value_size = output.shape.back();
  if (query.rank() < 4) op.assume("keys taken to be of the size of values");
  const std::int64_t size = query.rank() < 4 ? value_size : query.shape.back();
  const Shape keys = extent_of_keys(op, clearest(1, 2, 7), size, queries);

  const auto operand = [&](Shape shape, std::int64_t last) {
    shape.push_back(last);
    return Argument{Tensor{shape, {}, buffers[0].dtype}};
  };
  if (!keeps_everything(buffers)) op.bound_from_above("its block mask is data");
  const Argument unmasked{std::int64_t{0}, "is_causal"};
  Cost cost =
      op.cost_as("scaled_dot_product_attention",
                 {{operand(queries, size), operand(keys, size), operand(keys, value_size), unmasked}});
  if (is_backward) cost.work = cost.backward.value();
  return cost;
}

}  // namespace kprof
