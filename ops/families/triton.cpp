#include <algorithm>

#include "core/text.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"
#include "ops/libraries/flex_attention.h"

// Inductor's kernels record their buffers and then their sizes, but not which buffers they read or write.

namespace kprof {
namespace {

TensorList buffers_of(Operands& op) {
  TensorList buffers = op.all_tensors();
  if (buffers.empty()) lack("its buffers were not recorded");
  op.assume("each buffer taken to be read or written once");
  return buffers;
}

Count elements_of(const Tensor& buffer) { return element_count(buffer.shape); }

bool names_any(const Operands& op, std::string_view words) {
  return std::ranges::any_of(split(words, ' '),
                             [&](std::string_view word) { return contains(op.name(), word); });
}

/// The elements that a kernel loops over. Its last `rank` integers multiply to that, or one or two more if it
/// is tiled. Symbolic sizes come just before them, so a product that fills the last buffer, or the first if
/// that is written in place, goes before one that merely fits in the `largest`. With buffers of 4,096
/// elements, a pointwise kernel whose integers are (7, 64, 64) is tiled, and loops over 64 * 64.
std::optional<Count> loop_size(const IntegerList& numbers, std::size_t rank, const TensorList& buffers,
                               Count largest) {
  if (numbers.size() < rank || std::ranges::min(Dims(numbers).last(rank)) <= 0) return std::nullopt;
  Count fitting = std::min(element_count(Dims(numbers).last(rank)), largest);
  std::optional<Count> filling;
  for (std::size_t count = rank; count <= std::min(rank + 2, numbers.size()); ++count) {
    const std::int64_t size = count == rank ? 1 : numbers[numbers.size() - count];
    if (size <= 0 || size > largest.value() / std::max<std::int64_t>(fitting.value(), 1)) break;
    fitting *= size;
    if (fitting == elements_of(buffers.back()) || fitting == elements_of(buffers.front())) filling = fitting;
  }
  return filling.value_or(fitting);
}

/// How many elements of one buffer a kernel may take for each of its loop's, by the ops in its name.
std::int64_t reads_per_element(const Operands& op, bool is_reduction) {
  if (names_any(op, "embedding index gather")) return 1;
  if (names_any(op, "pool upsample grid_sampler")) return 64;
  // Short reductions are unrolled into pointwise kernels.
  if (!is_reduction && names_any(op, "_sum _mean _var _prod _amax _amin _max _min _argm _any _all")) return 8;
  return 2;  // both halves, as in a gated activation
}

/// A buffer that is too large for the loop is a table or a stack, of which the kernel takes one slice.
template <std::size_t rank>
Cost loop(Operands& op) {
  const TensorList buffers = buffers_of(op);
  const Tensor& largest = *std::ranges::max_element(buffers, {}, elements_of);
  // A horizontal fusion has a loop, and so a size, for each of its parts.
  const IntegerList numbers = contains(op.name(), "triton_for_") ? IntegerList() : op.all_integers();
  const Count elements =
      loop_size(numbers, rank, buffers, elements_of(largest)).value_or(elements_of(largest));
  const Count most_touched = elements * reads_per_element(op, rank > 1);
  Count bytes;
  for (const Tensor& buffer : buffers) {
    const bool is_whole = distinct_elements(buffer) <= most_touched ||
                          std::ranges::count(numbers, elements_of(buffer).value()) > 0;
    if (!is_whole) op.assume("of a larger buffer, only as much as the kernel loops over");
    bytes += is_whole ? bytes_of(buffer) : elements * size_of(buffer.dtype);
  }
  const Generic problem{{{"shape", largest.shape}, {"buffers", Shape{std::ssize(buffers)}}}};
  return {{elements, bytes}, problem, largest.dtype};
}

Tensor matrix_of(Tensor tensor) {
  if (tensor.has_strides()) tensor.strides.erase(tensor.strides.begin(), tensor.strides.end() - 2);
  tensor.shape.erase(tensor.shape.begin(), tensor.shape.end() - 2);
  return tensor;
}

std::int64_t rows(const Tensor& matrices) { return matrices.shape[matrices.rank() - 2]; }
std::int64_t columns(const Tensor& matrices) { return matrices.shape.back(); }

/// A template's result is its last buffer. Its operands are the last two matrices in a row that give that
/// shape, with the second either way round.
std::optional<Arguments> operands_of_template(const TensorList& buffers) {
  const Tensor& result = buffers.back();
  for (std::size_t i = buffers.size() - 1; result.rank() >= 2 && i >= 2; --i) {
    const Tensor& a = buffers[i - 2];
    Tensor b = buffers[i - 1];
    if (a.rank() < 2 || b.rank() < 2 || rows(a) != rows(result)) continue;
    if (rows(b) != columns(a) || columns(b) != columns(result)) {
      std::iter_swap(b.shape.end() - 1, b.shape.end() - 2);
      b.strides.clear();
    }
    if (rows(b) != columns(a) || columns(b) != columns(result)) continue;
    // A result without a batch takes one matrix from a stack.
    if (result.rank() == 2) return Arguments{{{matrix_of(a)}, {matrix_of(b)}}};
    return Arguments{{{a}, {b}}};
  }
  return std::nullopt;
}

/// A template is named after the ops around it too, and in some versions after no other. So its buffers tell
/// what it is.
Cost matrix_template(Operands& op) {
  if (const TensorList given = op.all_tensors(); has_block_mask(given)) return flex_attention(op, given);
  const TensorList buffers = buffers_of(op);
  const std::optional<Arguments> operands = operands_of_template(buffers);
  if (!operands) lack("its buffers do not show the product's shape");
  Cost cost = op.cost_as("matmul", *operands);
  const bool has_batch = buffers.back().rank() > 2;
  Count bytes;
  for (const Tensor& buffer : buffers) {
    const bool is_stack =
        !has_batch && buffer.rank() > 2 && elements_of(buffer) > elements_of(buffers.back());
    bytes += bytes_of(is_stack ? matrix_of(buffer) : buffer);
  }
  cost.work.bytes = std::max(cost.work.bytes, bytes);
  return cost;
}

}  // namespace

const OpSpec* triton_op(std::string_view base_name) {
  static constexpr OpSpec pointwise{"", "triton", loop<1>, "", plain, Family::pointwise};
  static constexpr OpSpec reduction{"", "triton", loop<2>, "", plain, Family::reduction};
  static constexpr OpSpec product{"", "triton", matrix_template, "", plain, Family::gemm};
  static constexpr OpSpec any_template{"", "triton", matrix_template};
  if (base_name == "triton") return &pointwise;
  if (!consume_prefix(base_name, "triton_")) return nullptr;
  const std::string_view kind = base_name.substr(0, 4);
  if (kind == "per_" || kind == "red_" || kind == "spl_") return &reduction;
  if (kind == "poi_" || kind == "for_" || kind.starts_with('_')) return &pointwise;
  if (kind == "flex") return &any_template;
  if (kind != "tem_" || (contains(base_name, "conv") && !contains(base_name, "flex"))) return nullptr;
  return contains(base_name, "mm") && !contains(base_name, "attention") ? &product : &any_template;
}

}  // namespace kprof
