#include "pyprof/params.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "ops/params.h"

namespace kprof::pyprof {
namespace {

std::string type_name(Dtype dtype) {
  std::string_view name = name_of(dtype);
  if (consume_prefix(name, "f")) return fmt::format("fp{}", name);
  if (consume_prefix(name, "i")) return fmt::format("int{}", name);
  return consume_prefix(name, "u") ? fmt::format("uint{}", name) : std::string(name);
}

/// PyProf takes cuBLAS's column-major view, in which M and N trade places.
std::string sizes_of(const Gemm& gemm) {
  return fmt::format("{}M={},N={},K={},", gemm.batch == 1 ? "" : fmt::format("B={},", gemm.batch), gemm.n,
                     gemm.m, gemm.k);
}

/// Takes a 2-d convolution. A gradient's output is no guide to P and Q.
std::string sizes_of(const Conv& conv, const Cost& cost) {
  std::string positions = "P=na,Q=na";
  if (const std::optional<Shape>& output = cost.output_shape; output && cost.backward)
    positions = fmt::format("P={},Q={}", output->size() == 3 ? 1 : output->at(2), output->back());
  const ConvAxis& h = conv.axes[0];
  const ConvAxis& w = conv.axes[1];
  return fmt::format("N={},C={},H={},W={},K={},{},R={},S={},ph={},pw={},U={},V={},dh={},dw={},g={},",
                     conv.batch, conv.channels, conv.image[0], conv.image[1], conv.filters, positions,
                     h.kernel, w.kernel, h.pad, w.pad, h.stride, w.stride, h.dilation, w.dilation,
                     conv.groups);
}

/// Each with a comma after it.
std::string sizes_of(const Cost& cost) {
  if (const auto* gemm = std::get_if<Gemm>(&cost.problem)) return sizes_of(*gemm);
  if (const auto* conv = std::get_if<Conv>(&cost.problem); conv && conv->axes.size() == 2)
    return sizes_of(*conv, cost);
  const std::string sizes = params_text(cost.problem);
  return sizes.empty() ? "na=na," : sizes + ",";
}

}  // namespace

std::string params_cell(const Cost& cost) {
  const std::string type = type_name(cost.dtype);
  if (const auto* generic = std::get_if<Generic>(&cost.problem)) {
    const auto shape = std::ranges::find(generic->params, "shape", &Param::name);
    if (shape != generic->params.end()) return fmt::format("[{}]{}", value_text(*shape), type);
  }
  return sizes_of(cost) + (type.empty() ? "" : type + ",");
}

}  // namespace kprof::pyprof
