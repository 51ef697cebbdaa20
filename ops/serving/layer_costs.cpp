#include <algorithm>
#include <cmath>

#include "ops/serving/layer_plan.h"

// The costs of a LayerPlan, by the same rules as those of ops.

namespace kprof {
namespace {

constexpr std::string_view from_config = "from the model's configuration";

Cost assumed(Cost cost) {
  cost.accuracy = Accuracy::assumed;
  cost.caveat =
      cost.caveat.empty() ? std::string(from_config) : std::string(from_config) + "; " + cost.caveat;
  return cost;
}

/// In sixteenths of a bit, which is as fine as any format's scales need.
Count bytes_of(Count elements, double bits) { return (elements * std::llround(16 * bits)).value() / 128; }

}  // namespace

std::int64_t LayerPlan::fused_experts() const {
  return deployment_.fuses_shared_expert ? model_.shared_width / model_.expert_width : 0;
}

std::int64_t LayerPlan::rows_of(const Product& product, std::int64_t tokens) const {
  return product.is_routed() ? (Count(tokens) * (model_.experts_per_token + fused_experts())).value()
                             : tokens;
}

Cost LayerPlan::cost_of(const Product& product, std::int64_t tokens,
                        std::optional<WeightFormat> format) const {
  const auto [weight_bits, quantised] =
      format.value_or(WeightFormat{8.0 * static_cast<double>(element_bytes_)});
  const Dtype dtype = quantised == Dtype::unknown ? model_.dtype : quantised;
  const std::int64_t rows = rows_of(product, tokens);
  const Count weights = Count(product.batch) * product.n * product.k;
  // A token goes to all its experts as the same row, and comes back as one.
  const bool takes_tokens =
      product.is_routed() && product.k == model_.hidden && product.name != "experts.down_proj";
  const Count inputs = Count(takes_tokens ? tokens : rows) * product.batch * product.k;
  const Count outputs = product.name == "experts" ? inputs : Count(rows) * product.batch * product.n;
  const std::int64_t copies =
      product.is_routed() ? std::min(model_.experts, tokens * model_.experts_per_token) + fused_experts() : 1;
  Cost cost{{2 * weights * rows, bytes_of(weights * copies, weight_bits) +
                                     bytes_of(inputs, dtype == Dtype::f4x2 ? 4 : 8 * size_of(dtype)) +
                                     outputs * element_bytes_},
            Gemm{product.batch, rows, product.n, product.k, false, true},
            dtype,
            Shape{rows, product.n}};
  cost.is_routed = product.is_routed();
  if (cost.is_routed) cost.caveat = "the bytes are those of as many experts as the tokens could choose";
  return assumed(std::move(cost));
}

std::optional<Cost> LayerPlan::attention(std::size_t layer, const Batch& batch, bool has_fp8_cache) const {
  AttentionLayer shape{heads_, model_.kv_rank > 0 ? heads_ : kv_heads_, model_.head_size, model_.value_size};
  if (deployment_.absorbs) {
    shape = {heads_, 1, model_.kv_rank + model_.rotary_size, model_.kv_rank};
    shape.values_are_in_keys = true;
  }
  if (model_.layers[layer].attention == ModelConfig::Attention::sliding) shape.window = model_.window;
  shape.dtype = model_.dtype;
  shape.cache_dtype = has_fp8_cache ? Dtype::f8e4m3 : model_.dtype;
  const std::optional<Cost> cost = attention_over(batch, shape);
  return cost ? std::optional(assumed(*cost)) : std::nullopt;
}

/// Each token multiplies its heads' state by its key and its query, and adds an outer product to it. A
/// request's state is read and written once, in the model's type, which is the narrowest that engines keep it
/// in.
Cost LayerPlan::linear_attention(std::int64_t tokens, std::int64_t requests) const {
  const std::int64_t heads = share_of(model_.linear_value_heads);
  const Count state = Count(heads) * model_.linear_key_size * model_.linear_value_size;
  const Count row = 2 * (Count(share_of(model_.linear_key_heads)) * model_.linear_key_size +
                         Count(heads) * model_.linear_value_size);
  const Generic problem{{{"shape", Shape{tokens, heads, model_.linear_key_size, model_.linear_value_size}}}};
  return assumed(
      {{6 * state * tokens, (2 * state * requests + row * tokens) * element_bytes_}, problem, model_.dtype});
}

Cost LayerPlan::streamed(std::int64_t rows, std::int64_t width, int flops_each, Count bytes_per_row) const {
  return assumed({{Count(rows) * width * flops_each, bytes_per_row * rows},
                  Generic{{{"shape", Shape{rows, width}}}},
                  model_.dtype});
}

std::vector<std::int64_t> LayerPlan::inner_norms() const {
  if (model_.kv_rank == 0) return {heads_ * model_.head_size, key_elements()};
  return model_.query_rank > 0 ? std::vector{model_.query_rank, model_.kv_rank} : std::vector{model_.kv_rank};
}

Cost LayerPlan::norm(std::int64_t tokens, std::int64_t width, bool adds_residual) const {
  return streamed(tokens, width, adds_residual ? 9 : 8,
                  Count(width) * element_bytes_ * (adds_residual ? 4 : 2));
}

Cost LayerPlan::activation(const Product& product, std::int64_t tokens) const {
  const bool has_gate = product.name.ends_with("gate_up_proj");
  const std::int64_t width = has_gate ? product.n / 2 : product.n;
  return streamed(rows_of(product, tokens), width, 1, Count(product.n + width) * element_bytes_);
}

Cost LayerPlan::rotary(std::int64_t tokens) const {
  const std::int64_t width =
      model_.kv_rank > 0 ? (heads_ + 1) * model_.rotary_size : (heads_ + kv_heads_) * model_.head_size;
  return streamed(tokens, width, 1, 2 * Count(width) * element_bytes_);
}

Cost LayerPlan::cache_write(std::int64_t tokens, bool has_fp8_cache) const {
  const std::int64_t width = model_.kv_rank > 0 ? model_.kv_rank + model_.rotary_size
                                                : kv_heads_ * (model_.head_size + model_.value_size);
  return streamed(tokens, width, 0, Count(width) * (element_bytes_ + (has_fp8_cache ? 1 : element_bytes_)));
}

Cost LayerPlan::all_reduce(std::int64_t tokens) const {
  const Count bytes = Count(tokens) * model_.hidden * element_bytes_;
  const auto gpus = static_cast<double>(deployment_.gpus);
  return assumed({.work = {0, 2 * bytes},
                  .problem = Collective{CollectiveKind::all_reduce, bytes.value(), deployment_.gpus},
                  .dtype = model_.dtype,
                  .message = Message{bytes, 2 * (gpus - 1) / gpus},
                  .leaves_device = true});
}

}  // namespace kprof
