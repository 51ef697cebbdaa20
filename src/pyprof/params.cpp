#include "pyprof/params.h"

#include <fmt/core.h>

#include <vector>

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
std::string product_params(std::string_view params) {
  const std::string_view batch = param_value(params, "batch");
  return fmt::format("{}M={},N={},K={},", batch.empty() ? "" : fmt::format("B={},", batch),
                     param_value(params, "n"), param_value(params, "m"), param_value(params, "k"));
}

std::string convolution_params(const Cost& cost) {
  const auto value = [&](std::string_view name) { return param_value(cost.params, name); };
  const auto pair = [&](std::string_view name, std::string_view usual) {
    const std::vector<std::string_view> values = split(value(name), ',');
    return values.empty() ? std::pair(usual, usual) : std::pair(values.front(), values.back());
  };
  // A gradient's output is no guide to P and Q.
  std::vector<std::string_view> output =
      split(std::string_view(cost.output).substr(0, cost.output.size() - 1), ',');
  if (!cost.backward || output.size() < 3) output = {"na", "na", "na", "na"};
  const auto [ph, pw] = pair("pad", "0");
  const auto [u, v] = pair("stride", "1");
  const auto [dh, dw] = pair("dilation", "1");
  return fmt::format("N={},C={},H={},W={},K={},P={},Q={},R={},S={},ph={},pw={},U={},V={},dh={},dw={},g={},",
                     value("n"), value("c"), value("h"), value("w"), value("f"),
                     output.size() == 3 ? "1" : output[2], output.back(), value("kh"), value("kw"), ph, pw, u,
                     v, dh, dw, pair("groups", "1").first);
}

}  // namespace

std::string params_text(const Cost& cost, Family family) {
  const auto has = [&](std::string_view name) { return !param_value(cost.params, name).empty(); };
  const std::string type = type_name(cost.dtype);
  if (family == Family::gemm && has("k")) return product_params(cost.params) + type + ",";
  if (family == Family::conv && has("kh") && !has("kd")) return convolution_params(cost) + type + ",";
  if (has("shape")) return fmt::format("[{}]{}", param_value(cost.params, "shape"), type);
  const std::string_view sizes = std::string_view(cost.params).substr(0, cost.params.rfind("dtype="));
  if (type.empty()) return sizes.empty() ? "na=na," : fmt::format("{},", sizes);
  return fmt::format("{}{},", sizes, type);
}

}  // namespace kprof::pyprof
