#include "ops/params.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

namespace kprof {
namespace {

/// Visits a Problem, and lists its params.
struct ParamLister {
  std::vector<Param> params;

  /// Leaves out a value that is the `usual` one.
  void add(std::string name, std::int64_t value, std::optional<std::int64_t> usual = {}) {
    if (value != usual) params.push_back({std::move(name), Shape{value}});
  }

  /// One number stands for all axes if they agree.
  void add_per_axis(std::string name, const Conv& conv, std::int64_t ConvAxis::* field) {
    Shape values;
    for (const ConvAxis& axis : conv.axes) values.push_back(axis.*field);
    if (std::ranges::min(values) == std::ranges::max(values)) values.resize(1);
    if (values != Shape{ConvAxis().*field}) params.push_back({std::move(name), values});
  }

  void operator()(const Generic& generic) { params = generic.params; }

  void operator()(const Gemm& gemm) {
    add("batch", gemm.batch, 1);
    add("m", gemm.m);
    add("n", gemm.n);
    add("k", gemm.k);
    if (gemm.a_transposed) add("ta", 1);
    if (gemm.b_transposed) add("tb", 1);
  }

  void operator()(const Conv& conv) {
    const std::string_view letters = conv.axes.size() == 3 ? "dhw" : "hw";
    add("n", conv.batch);
    for (std::size_t i = 0; i < letters.size(); ++i) add({letters[i]}, conv.image[i]);
    add("c", conv.channels);
    add("f", conv.filters);
    for (std::size_t i = 0; i < letters.size(); ++i) add({'k', letters[i]}, conv.axes[i].kernel);
    add_per_axis("stride", conv, &ConvAxis::stride);
    add_per_axis("pad", conv, &ConvAxis::pad);
    add_per_axis("dilation", conv, &ConvAxis::dilation);
    add("groups", conv.groups, 1);
    if (conv.transposed) add("transposed", 1);
  }

  void operator()(const Attention& attention) {
    add("batch", attention.batch, 1);
    add("sequences", attention.sequences, 0);
    add("heads", attention.heads);
    add("kv_heads", attention.kv_heads, attention.heads);
    add("sq", attention.queries);
    add("sk", attention.keys);
    add("d", attention.head_size);
    add("dv", attention.value_size, attention.head_size);
    if (attention.is_causal()) add("causal", 1);
    if (attention.behind) add("behind", *attention.behind);
    add("ahead", attention.ahead.value_or(0), 0);
  }

  void operator()(const Collective& collective) {
    params.push_back({"collective", name_of(collective.kind)});
    add("size", collective.bytes);
    add("ranks", collective.ranks, 0);
  }

  void operator()(const Copy& copy) {
    if (copy.direction != CopyDirection::none) params.push_back({"copy", name_of(copy.direction)});
    add("size", copy.bytes);
  }
};

}  // namespace

std::vector<Param> params_of(const Problem& problem) {
  ParamLister lister;
  std::visit(lister, problem);
  return std::move(lister.params);
}

std::string value_text(const Param& param) {
  const auto* sizes = std::get_if<Shape>(&param.value);
  if (!sizes) return std::string(std::get<std::string_view>(param.value));
  return sizes->empty() ? "1" : fmt::to_string(fmt::join(*sizes, ","));
}

std::string params_text(const Problem& problem, Dtype dtype) {
  std::vector<std::string> items;
  for (const Param& param : params_of(problem))
    items.push_back(fmt::format("{}={}", param.name, value_text(param)));
  if (dtype != Dtype::unknown) items.push_back(fmt::format("dtype={}", name_of(dtype)));
  return fmt::to_string(fmt::join(items, ","));
}

std::string sizes_text(Problem problem) {
  if (auto* gemm = std::get_if<Gemm>(&problem)) gemm->a_transposed = gemm->b_transposed = false;
  return params_text(problem);
}

std::string output_text(const Cost& cost) {
  return cost.output_shape ? fmt::format("[{}]", fmt::join(*cost.output_shape, ",")) : "";
}

}  // namespace kprof
