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
  return {{elements, bytes_of(buffers)},
          Params().shape("shape", largest.shape).add("buffers", std::ssize(buffers)).finish(largest.dtype),
          largest.dtype};
}

/// A template's operands are two matrices in a row that fit together.
Cost matrix_template(Operands& op) {
  const TensorList buffers = buffers_of(op);
  const auto fit = [](const Tensor& a, const Tensor& b) {
    return a.rank() >= 2 && a.rank() == b.rank() && a.shape.back() == b.shape[b.rank() - 2];
  };
  const auto a = std::ranges::adjacent_find(buffers, fit);
  if (a == buffers.end()) lack("its buffers do not show the product's shape");
  const Arguments operands{{{a[0]}, {a[1]}}};
  Estimate product = estimate(find_op("matmul"), {"matmul", &operands});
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
