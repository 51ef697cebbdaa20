#include "analysis/model/layer_match.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "core/lists.h"
#include "core/units.h"
#include "ops/devices/roofline.h"

// Each layer attends once, so attention cuts a step into gaps. A gap has the products that end one layer and
// begin the next, in one of a few orders:
//
//     qkv  ATTENTION  o  gate_up  down  qkv  ATTENTION  o  gate_up  down  lm_head
//     └─┘             └───────────────────┘             └───────────────────────┘
//
// An order must have as many products as the gap, and agree with their shapes, grids and times. Of those that
// do, the one is taken whose work is most nearly in proportion to the times.

namespace kprof {
namespace {

using Job = LayerKernel::Job;
using Kernel = ForwardPass::Kernel;
using Gap = std::vector<std::size_t>;  // the places of its products

/// Only ratios of times are taken from it.
constexpr Peaks some_gpu{
    .fp32 = 60, .fp16 = 800, .bf16 = 800, .fp8 = 1600, .int8 = 1600, .fp4 = 3200, .memory = 3000};
constexpr double most_efficiency = 1.2;

/// Engines pad sizes a little.
bool is_padded(std::int64_t traced, std::int64_t size) {
  return traced >= size && traced <= size + size / 15 + 64;
}

std::int64_t blocks_of(const Kernel& kernel) {
  return static_cast<std::int64_t>(std::uint64_t{kernel.grid[0]} * kernel.grid[1]);
}

/// A graph may have padded the tokens to a power of two, and engines pad the vocabulary and the experts'
/// widths. A GPU may also hold whole experts in place of a share of each.
bool fits_grid(const Kernel& kernel, const Product& product, const ForwardPass& pass, std::int64_t gpus) {
  const std::optional<Tiling>& tiling = kernel.kind.tiling;
  if (!tiling || product.batch > 1 || tiling->is_routed != product.is_routed()) return true;
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(pass.tokens)));
  const auto allows = [&](std::int64_t fewest_rows, std::int64_t n, std::int64_t multiple) {
    return tiling->allows(kernel.grid, {fewest_rows, padded}, {n, (n + multiple - 1) / multiple * multiple},
                          pass.multiprocessors);
  };
  if (product.is_routed()) return allows(1, product.n, 512) || allows(1, product.n * gpus, 512);
  return product.rows == Product::Rows::tokens ? allows(pass.tokens, product.n, 1)
                                               : allows(1, product.n, 256);
}

class Matcher {
 public:
  Matcher(const ForwardPass& pass, const LayerPlan& plan) : pass_(pass), plan_(plan) {}

  std::variant<LayerMatch, std::string> run() && {
    if (!cut_into_gaps() || !check_names()) return complaint_;
    // Gaps that look alike are judged together, by their mean times.
    std::map<std::vector<std::int64_t>, std::vector<std::size_t>> alike;
    for (std::size_t i = 0; i < gaps_.size(); ++i) alike[look_of(i)].push_back(i);
    auto groups = transformed(alike, [](const auto& entry) { return entry.second; });
    std::ranges::sort(groups);
    for (const std::vector<std::size_t>& group : groups) {
      if (!match_gaps(group)) return complaint_;
    }
    // What is no product belongs to the layer of the next one. An activation is never last in its layer.
    std::size_t layer = layers_.size();
    for (std::size_t i = pass_.kernels.size(); i-- > 0;) {
      const LayerKernel& kind = pass_.kernels[i].kind;
      if (kind.multiplies() || kind.attends()) layer = match_.roles[i].layer;
      match_.roles[i].layer = layer;
    }
    return std::move(match_);
  }

 private:
  template <typename... Args>
  bool complain(fmt::format_string<Args...> format, Args&&... args) {
    complaint_ = fmt::format(format, std::forward<Args>(args)...);
    return false;
  }

  /// Prompts and generated tokens may each have a kernel of their own in one layer.
  bool cut_into_gaps() {
    std::vector<bool> is_linear;
    for (std::size_t i = 0; i < pass_.kernels.size(); ++i) {
      const LayerKernel& kind = pass_.kernels[i].kind;
      if (kind.multiplies()) gaps_.back().push_back(i);
      if (!kind.attends()) continue;
      if (gaps_.size() == 1 || !gaps_.back().empty()) {
        gaps_.emplace_back();
        is_linear.push_back(kind.job == Job::linear_attention);
      }
      match_.roles[i].layer = gaps_.size() - 2;
    }
    if (is_linear.empty()) return complain("a step has no kernel that kprof knows to be attention");
    if (is_linear.size() != layers_.size())
      return complain("a step runs {} of attention, and the configuration has {}",
                      counted(std::ssize(is_linear), "layer", "layers"), layers_.size());
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (is_linear[i] != (layers_[i].attention == ModelConfig::Attention::linear))
        return complain("layer {} has linear attention only in the {}", i,
                        is_linear[i] ? "trace" : "configuration");
    }
    return true;
  }

  /// What names tell of the weights, and of the cache, which has the model's type or fp8.
  bool check_names() {
    const std::int64_t elements = plan_.key_elements();
    for (const Kernel& kernel : pass_.kernels) {
      if (kernel.kind.unpacks_weights && !plan_.model().quantisation.applies())
        return complain(
            "a step multiplies by low-bit weights, and the configuration has no quantization_config");
      const std::int64_t bytes = kernel.kind.key_bytes;
      if (bytes > 0 && bytes != elements && bytes != elements * size_of(plan_.model().dtype))
        return complain("a token's keys have {} elements by the configuration, and {} bytes in the trace",
                        elements, bytes);
    }
    return true;
  }

  /// The kinds of the layers on each side, and each product's job, grid and order of magnitude among the
  /// others.
  std::vector<std::int64_t> look_of(std::size_t gap) const {
    std::vector<std::int64_t> look;
    for (const std::size_t layer : {gap - 1, gap}) {
      look.push_back(layer >= layers_.size()
                         ? -1
                         : 2 * (layers_[layer].attention == ModelConfig::Attention::linear) +
                               layers_[layer].has_experts);
    }
    for (const std::size_t i : gaps_[gap]) {
      const Kernel& kernel = pass_.kernels[i];
      look.insert(look.end(), {static_cast<std::int64_t>(kernel.kind.job), blocks_of(kernel)});
    }
    return look;
  }

  /// A dense layer has as many products as one with experts and no router. So where no kernel is named as the
  /// experts', there must be a router, and a vendor's plain product cannot be theirs.
  bool may_route(const Layout& layout, const Gap& gap) const {
    const bool has_router = std::ranges::count(layout, "router", &Product::name) > 0;
    for (std::size_t i = 0; i < gap.size(); ++i) {
      if (layout[i]->is_routed() && (!has_router || pass_.kernels[gap[i]].kind.is_unquantised)) return false;
    }
    return true;
  }

  /// Kernels that are named as the experts' take the routed products, wherever they run among the others.
  bool deal_out(Layout& layout, const Gap& gap) const {
    const auto is_experts = [&](std::size_t i) { return pass_.kernels[i].kind.job == Job::expert_product; };
    if (layout.size() != gap.size()) return false;
    if (std::ranges::none_of(gap, is_experts)) return may_route(layout, gap);
    if (std::ranges::count_if(gap, is_experts) != std::ranges::count_if(layout, &Product::is_routed))
      return false;
    Layout sorted = layout;
    auto dense = sorted.begin();
    auto routed = std::ranges::stable_partition(sorted, std::not_fn(&Product::is_routed)).begin();
    std::ranges::transform(gap, layout.begin(),
                           [&](std::size_t i) { return *(is_experts(i) ? routed : dense)++; });
    return true;
  }

  /// Empty if nothing speaks against it.
  std::string conflict(const Kernel& kernel, const Product& product, double limit_ns, double ns) const {
    const std::string sizes =
        fmt::format("{} has n={},k={} by the configuration", product.name, product.n, product.k);
    if (const Gemm* gemm = product.is_routed() ? nullptr : kernel.shapes) {
      const bool fits =
          is_padded(gemm->k, product.k) && (is_padded(gemm->n, product.n) || is_padded(gemm->m, product.n));
      return fits ? "" : fmt::format("{}, and n={},k={} in the trace", sizes, gemm->n, gemm->k);
    }
    if (!fits_grid(kernel, product, pass_, plan_.deployment().gpus)) {
      return fmt::format("{}, which is not what {} blocks of {} compute for {} tokens", sizes,
                         blocks_of(kernel), fmt::join(kernel.kind.tiling->tile, " by "), pass_.tokens);
    }
    if (pass_.peaks && !product.is_routed() && limit_ns > most_efficiency * ns + kernel_start_ns)
      return fmt::format("{}, which would take {:.1f} times the device's peak", sizes, limit_ns / ns);
    return {};
  }

  /// Nothing, with a complaint, if the gaps cannot have these products. `ending` are those of the earlier
  /// layer.
  std::optional<double> misfit_of(const Layout& layout, const Layout& ending,
                                  const std::vector<std::size_t>& group) {
    const std::size_t gap = group.front();
    std::vector<double> slowdowns;  // as logarithms
    for (std::size_t i = 0; i < layout.size(); ++i) {
      const Product& product = *layout[i];
      const Kernel& kernel = pass_.kernels[gaps_[gap][i]];
      double ns = 1;
      for (const std::size_t each : group)
        ns += static_cast<double>(pass_.kernels[gaps_[each][i]].duration) / static_cast<double>(group.size());
      const auto format = format_in(kernel.kind, plan_.format_of(product, layer_of(product, ending, gap)));
      const Cost cost =
          plan_.cost_of(product, product.rows == Product::Rows::sampled_tokens ? 1 : pass_.tokens, format);
      const auto roofline =
          roofline_of(cost.work, {cost.dtype, true, true}, pass_.peaks ? *pass_.peaks : some_gpu);
      const double limit_ns = roofline ? roofline->limit_ns() : 0;
      if (std::string why = conflict(kernel, product, limit_ns, ns); !why.empty()) {
        if (conflict_.empty()) conflict_ = std::move(why);
        return std::nullopt;
      }
      slowdowns.push_back(std::log(ns / (limit_ns + 2 * kernel_start_ns)));
    }
    const double mean =
        std::reduce(slowdowns.begin(), slowdowns.end()) / static_cast<double>(slowdowns.size());
    double misfit = 0;
    for (const double slowdown : slowdowns) misfit += (slowdown - mean) * (slowdown - mean);
    return misfit;
  }

  static std::size_t layer_of(const Product& product, const Layout& ending, std::size_t gap) {
    return std::ranges::count(ending, &product) > 0 ? gap - 1 : gap;
  }

  bool match_gaps(const std::vector<std::size_t>& group) {
    const std::size_t gap = group.front();
    const std::vector<Layout> endings = gap == 0 ? std::vector<Layout>(1) : plan_.after_attention(gap - 1);
    const std::vector<Layout> beginnings =
        gap == layers_.size() ? plan_.after_last_layer() : plan_.before_attention(gap);
    std::optional<double> least;
    conflict_.clear();
    for (const Layout& ending : endings) {
      for (Layout& layout : in_turn({ending}, beginnings)) {
        const auto misfit = deal_out(layout, gaps_[gap]) ? misfit_of(layout, ending, group) : std::nullopt;
        if (!misfit || (least && *least <= *misfit)) continue;
        least = misfit;
        for (const std::size_t each : group) {
          for (std::size_t i = 0; i < layout.size(); ++i)
            match_.roles[gaps_[each][i]] = {layer_of(*layout[i], ending, each), layout[i]};
        }
      }
    }
    match_.misfit += least.value_or(0) * static_cast<double>(group.size());
    if (least) return true;
    if (!conflict_.empty()) return complain("{}", conflict_);
    const auto of_experts = std::ranges::count(gaps_[gap], Job::expert_product,
                                               [&](std::size_t i) { return pass_.kernels[i].kind.job; });
    return complain(
        "{} the attention of layer {} a step runs {} products, {} of them the experts', where the "
        "configuration implies {}",
        gap == 0 ? "before" : "after", gap == 0 ? 0 : gap - 1, gaps_[gap].size(), of_experts,
        listed(transformed(in_turn(endings, beginnings).front(),
                           [](const Product* each) { return std::string(each->name); })));
  }

  const ForwardPass& pass_;
  const LayerPlan& plan_;
  const std::vector<ModelConfig::Layer>& layers_ = plan_.model().layers;
  std::vector<Gap> gaps_{1};
  LayerMatch match_{&plan_, std::vector<LayerMatch::Role>(pass_.kernels.size())};
  std::string complaint_;
  std::string conflict_;  // the first in the gaps that are being matched
};

}  // namespace

std::variant<LayerMatch, std::string> match_layers(const ForwardPass& pass, const LayerPlan& plan) {
  return Matcher(pass, plan).run();
}

std::optional<WeightFormat> format_in(const LayerKernel& kernel, std::optional<WeightFormat> of_checkpoint) {
  if (kernel.is_unquantised) return std::nullopt;
  const bool is_fp8 = kernel.dtype == Dtype::f8e4m3 || kernel.dtype == Dtype::f8e5m2;
  if (!is_fp8 && kernel.dtype != Dtype::f4x2) return of_checkpoint;
  const double bits = is_fp8 ? 8 : 4.5;
  return WeightFormat{of_checkpoint ? of_checkpoint->bits : bits, kernel.dtype};
}

}  // namespace kprof
