#include <algorithm>

#include "core/text.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

// Inductor's kernels record their buffers and then their sizes, but not which buffers they read or write.

namespace kprof {
namespace {

TensorList buffers_of(Operands& op) {
  TensorList buffers = op.all_tensors();
  if (buffers.empty()) lack("its buffers were not recorded");
  op.assume("each buffer taken to be read or written once");
  return buffers;
}

/// The last `size_count` integers multiply to the number of elements that the kernel loops over.
template <std::size_t size_count>
Cost loop(Operands& op) {
  const TensorList buffers = buffers_of(op);
  const Tensor& largest =
      *std::ranges::max_element(buffers, {}, [](const Tensor& t) { return element_count(t.shape); });
  const IntegerList numbers = op.all_integers();
  const bool has_sizes = numbers.size() >= size_count && std::ranges::min(Dims(numbers).last(size_count)) > 0;
  const Count elements = std::min(element_count(has_sizes ? Dims(numbers).last(size_count) : largest.shape),
                                  element_count(largest.shape));
  // A table that is looked up is read only in part.
  const bool gathers = has_sizes && (contains(op.name(), "embedding") || contains(op.name(), "index") ||
                                     contains(op.name(), "gather"));
  Count bytes;
  for (const Tensor& buffer : buffers)
    bytes += gathers ? std::min(bytes_of(buffer), elements * size_of(buffer.dtype)) : bytes_of(buffer);
  return {{elements, bytes},
          Params().shape("shape", largest.shape).add("buffers", std::ssize(buffers)).finish(largest.dtype),
          largest.dtype};
}

/// A template's result is its last buffer. Its operands are the last two matrices in a row that give that
/// shape, with the second either way round.
std::optional<Arguments> operands_of_template(const TensorList& buffers) {
  const auto size = [](const Tensor& tensor, std::size_t from_end) {
    return tensor.shape[tensor.rank() - from_end];
  };
  const Tensor& result = buffers.back();
  for (std::size_t i = buffers.size() - 1; result.rank() >= 2 && i >= 2; --i) {
    const Tensor& a = buffers[i - 2];
    Tensor b = buffers[i - 1];
    if (a.rank() < 2 || b.rank() < 2 || size(a, 2) != size(result, 2)) continue;
    if (size(b, 2) != size(a, 1) || size(b, 1) != size(result, 1)) {
      std::iter_swap(b.shape.end() - 1, b.shape.end() - 2);
      b.strides.clear();
    }
    if (size(b, 2) == size(a, 1) && size(b, 1) == size(result, 1)) return Arguments{{{a}, {b}}};
  }
  return std::nullopt;
}

Cost matrix_template(Operands& op) {
  const TensorList buffers = buffers_of(op);
  const std::optional<Arguments> operands = operands_of_template(buffers);
  if (!operands) lack("its buffers do not show the product's shape");
  Estimate product = estimate(find_op("matmul"), {"matmul", &*operands});
  if (const auto* none = std::get_if<NoCost>(&product)) throw CannotModel(none->gap, none->reason);
  Cost& cost = std::get<Cost>(product);
  cost.work.bytes = std::max(cost.work.bytes, bytes_of(buffers));
  return std::move(cost);
}

}  // namespace

const OpSpec* triton_op(std::string_view base_name) {
  constexpr auto plain = OpSpec::Kind::plain;
  static constexpr OpSpec pointwise{"", "triton", loop<1>, "", plain, Family::pointwise};
  static constexpr OpSpec reduction{"", "triton", loop<2>, "", plain, Family::reduction};
  static constexpr OpSpec product{"", "triton", matrix_template, "", plain, Family::gemm};
  if (base_name == "triton") return &pointwise;
  if (!consume_prefix(base_name, "triton_")) return nullptr;
  const std::string_view kind = base_name.substr(0, 4);
  if (kind == "per_" || kind == "red_" || kind == "spl_") return &reduction;
  if (kind == "poi_" || kind == "for_" || kind.starts_with('_')) return &pointwise;
  const bool is_product =
      contains(base_name, "mm") && !contains(base_name, "attention") && !contains(base_name, "conv");
  return kind == "tem_" && is_product ? &product : nullptr;
}

}  // namespace kprof
