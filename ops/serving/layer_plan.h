#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/kernels/layer_kernel.h"
#include "ops/serving/batch.h"
#include "ops/serving/model_config.h"

namespace kprof {

/// What an engine decides, and the model's configuration does not tell.
struct Deployment {
  std::int64_t gpus = 1;  ///< That each layer is split over.
  /// Latent attention works on the cached rows as they are, and its projections move to the queries' side.
  bool absorbs = false;
  bool fuses_shared_expert = false;  ///< It runs as one more of the routed ones.
};

/// One of a layer's products, on one GPU: `batch` times, each row of `k` elements becomes one of `n`.
struct Product {
  enum class Rows : std::uint8_t { tokens, routed_tokens, sampled_tokens };

  std::string_view name;
  std::string_view module;   ///< That it is in: "mlp".
  std::string_view weights;  ///< What a checkpoint calls them there. Empty if they are never quantised.
  std::int64_t n = 0, k = 0, batch = 1;
  Rows rows = Rows::tokens;

  bool is_routed() const { return rows == Rows::routed_tokens; }
};

/// One order in which some products may run.
using Layout = std::vector<const Product*>;

/// What one GPU does in each layer of a deployed model, and what that costs. Costs may throw
/// std::overflow_error.
class LayerPlan {
 public:
  LayerPlan(const ModelConfig& model, Deployment deployment);
  LayerPlan(const LayerPlan&) = delete;

  /// Those that fit its heads. `gpus` are the numbers to try.
  static std::vector<Deployment> deployments(const ModelConfig& model, const std::vector<std::int64_t>& gpus);

  const ModelConfig& model() const { return model_; }
  const Deployment& deployment() const { return deployment_; }
  /// Of one token's keys, without latent attention.
  std::int64_t key_elements() const { return kv_heads_ * model_.head_size; }

  // The ways in which engines run the products on each side of a layer's attention, and after the last layer.
  std::vector<Layout> before_attention(std::size_t layer) const;
  std::vector<Layout> after_attention(std::size_t layer) const;
  std::vector<Layout> after_last_layer() const { return layouts_of("lm_head | "); }

  /// Nothing where the checkpoint has them in the model's own type.
  std::optional<WeightFormat> format_of(const Product& product, std::size_t layer) const;
  /// `tokens` are those that the product's kind of rows counts, before any routing.
  Cost cost_of(const Product& product, std::int64_t tokens, std::optional<WeightFormat> format) const;
  /// Nothing if the batch lacks its lengths.
  std::optional<Cost> attention(std::size_t layer, const Batch& batch, bool has_fp8_cache) const;
  Cost linear_attention(std::int64_t tokens, std::int64_t requests) const;

  /// The widths that are normalised between a layer's first product and its attention, in order.
  std::vector<std::int64_t> inner_norms() const;
  Cost norm(std::int64_t tokens, std::int64_t width, bool adds_residual) const;
  /// Of the result of `product`.
  Cost activation(const Product& product, std::int64_t tokens) const;
  Cost rotary(std::int64_t tokens) const;
  Cost cache_write(std::int64_t tokens, bool has_fp8_cache) const;
  Cost all_reduce(std::int64_t tokens) const;

 private:
  std::vector<Product> all_products() const;
  std::vector<Layout> layouts_of(std::string_view alternatives) const;
  std::int64_t share_of(std::int64_t size) const { return (size + deployment_.gpus - 1) / deployment_.gpus; }
  std::int64_t rows_of(const Product& product, std::int64_t tokens) const;
  std::int64_t fused_experts() const;
  Cost streamed(std::int64_t rows, std::int64_t width, int flops_each, Count bytes_per_row) const;

  const ModelConfig& model_;
  Deployment deployment_;
  std::int64_t heads_ = share_of(model_.heads);
  std::int64_t kv_heads_ = share_of(model_.kv_heads);  // GPUs beyond their number hold copies
  std::int64_t element_bytes_ = size_of(model_.dtype);
  std::vector<Product> products_ = all_products();
};

/// Each way to follow one of `first` with one of `second`.
std::vector<Layout> in_turn(const std::vector<Layout>& first, const std::vector<Layout>& second);

}  // namespace kprof
