#include "ops/serving/layer_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

// The orders in which engines run a block's products. `|` parts the alternatives, of which one may be empty.
constexpr std::string_view grouped_in = "qkv_proj | q_proj k_proj v_proj";
constexpr std::string_view latent_in =
    "qkv_a_proj q_b_proj | q_a_proj q_b_proj kv_a_proj | q_a_proj kv_a_proj q_b_proj";
constexpr std::string_view latent_in_without_query_rank = "q_proj kv_a_proj | kv_a_proj q_proj";
constexpr std::string_view linear_in =
    "in_proj_qkvz in_proj_ba | in_proj_ba in_proj_qkvz | in_proj_qkv in_proj_z in_proj_ba | "
    "in_proj_qkv in_proj_z in_proj_b in_proj_b";
constexpr std::string_view gated_mlp = "gate_up_proj down_proj | gate_proj up_proj down_proj";
constexpr std::string_view plain_mlp = "up_proj down_proj";
// A router may be a kernel of the engine's own, which is not known as a product.
constexpr std::string_view lone_router = "router | ";
constexpr std::string_view router_and_shared_expert =
    "router shared.gate_up_proj shared.down_proj | shared.gate_up_proj shared.down_proj router | "
    "shared.gate_up_proj router shared.down_proj | shared.gate_up_proj shared.down_proj | "
    "router shared.gate_up_proj shared.down_proj shared.gate | "
    "shared.gate_up_proj shared.down_proj shared.gate router";
constexpr std::string_view routed_experts = "experts.gate_up_proj experts.down_proj | experts";

}  // namespace

LayerPlan::LayerPlan(const ModelConfig& model, Deployment deployment)
    : model_(model), deployment_(deployment) {}

std::vector<Deployment> LayerPlan::deployments(const ModelConfig& model,
                                               const std::vector<std::int64_t>& gpus) {
  std::vector<Deployment> all;
  const bool can_fuse = model.shared_width > 0 && model.shared_width % model.expert_width == 0;
  for (const std::int64_t count : gpus) {
    if (model.heads % count != 0) continue;
    for (int absorbs = 0; absorbs <= (model.kv_rank > 0 ? 1 : 0); ++absorbs) {
      for (int fuses = 0; fuses <= (can_fuse ? 1 : 0); ++fuses)
        all.push_back({count, absorbs == 1, fuses == 1});
    }
  }
  return all;
}

std::vector<Product> LayerPlan::all_products() const {
  using enum Product::Rows;
  const ModelConfig& m = model_;
  const std::int64_t queries = heads_ * m.head_size * (m.gates_attention ? 2 : 1);
  const std::int64_t keys = key_elements();
  const std::int64_t values = kv_heads_ * m.value_size;
  const std::int64_t unrotated = m.head_size - m.rotary_size;
  const std::int64_t cached = m.kv_rank + m.rotary_size;
  const std::int64_t linear_keys = share_of(m.linear_key_heads) * m.linear_key_size;
  const std::int64_t linear_heads = share_of(m.linear_value_heads);
  const std::int64_t linear_values = linear_heads * m.linear_value_size;
  const std::int64_t mlp = share_of(m.mlp_width);
  const std::int64_t expert = share_of(m.expert_width);
  const std::int64_t shared = share_of(m.shared_width);
  // clang-format off
  return {
      // The name, the module, the weights, n and k.
      {"qkv_proj", "self_attn", "q_proj", queries + keys + values, m.hidden},
      {"q_proj", "self_attn", "q_proj", queries, m.hidden},
      {"k_proj", "self_attn", "k_proj", keys, m.hidden},
      {"v_proj", "self_attn", "v_proj", values, m.hidden},
      {"o_proj", "self_attn", "o_proj", m.hidden, heads_ * m.value_size},

      {"qkv_a_proj", "self_attn", "q_a_proj", m.query_rank + cached, m.hidden},
      {"q_a_proj", "self_attn", "q_a_proj", m.query_rank, m.hidden},
      {"q_b_proj", "self_attn", "q_b_proj", queries, m.query_rank},
      {"kv_a_proj", "self_attn", "kv_a_proj_with_mqa", cached, m.hidden},
      {"kv_b_proj", "self_attn", "kv_b_proj", heads_ * (unrotated + m.value_size), m.kv_rank},
      {"k_up_proj", "self_attn", "", m.kv_rank, unrotated, heads_},
      {"v_up_proj", "self_attn", "", m.value_size, m.kv_rank, heads_},

      {"in_proj_qkvz", "linear_attn", "in_proj_qkvz", 2 * linear_keys + 2 * linear_values, m.hidden},
      {"in_proj_qkv", "linear_attn", "in_proj_qkv", 2 * linear_keys + linear_values, m.hidden},
      {"in_proj_z", "linear_attn", "in_proj_z", linear_values, m.hidden},
      {"in_proj_ba", "linear_attn", "in_proj_ba", 2 * linear_heads, m.hidden},
      {"in_proj_b", "linear_attn", "in_proj_b", linear_heads, m.hidden},
      {"out_proj", "linear_attn", "out_proj", m.hidden, linear_values},

      {"gate_up_proj", "mlp", "gate_proj", 2 * mlp, m.hidden},
      {"gate_proj", "mlp", "gate_proj", mlp, m.hidden},
      {"up_proj", "mlp", "up_proj", mlp, m.hidden},
      {"down_proj", "mlp", "down_proj", m.hidden, mlp},

      {"router", "mlp", "", m.experts, m.hidden},
      {"shared.gate_up_proj", "mlp", "shared_experts.gate_proj", 2 * shared, m.hidden},
      {"shared.down_proj", "mlp", "shared_experts.down_proj", m.hidden, shared},
      {"shared.gate", "mlp", "", 1, m.hidden},
      {"experts.gate_up_proj", "mlp", "experts.0.gate_proj", 2 * expert, m.hidden, 1, routed_tokens},
      {"experts.down_proj", "mlp", "experts.0.down_proj", m.hidden, expert, 1, routed_tokens},
      {"experts", "mlp", "experts.0.gate_proj", 3 * expert, m.hidden, 1, routed_tokens},  // both in one kernel

      {"lm_head", "", "", share_of(m.vocabulary), m.hidden, 1, sampled_tokens},
  };
  // clang-format on
}

std::vector<Layout> LayerPlan::layouts_of(std::string_view alternatives) const {
  const auto product_named = [&](std::string_view name) {
    return &*std::ranges::find(products_, name, &Product::name);
  };
  return transformed(split(alternatives, '|'),
                     [&](std::string_view names) { return transformed(split(names, ' '), product_named); });
}

std::vector<Layout> LayerPlan::before_attention(std::size_t layer) const {
  if (model_.layers[layer].attention == ModelConfig::Attention::linear) return layouts_of(linear_in);
  if (model_.kv_rank == 0) return layouts_of(grouped_in);
  return in_turn(layouts_of(model_.query_rank > 0 ? latent_in : latent_in_without_query_rank),
                 layouts_of(deployment_.absorbs ? "k_up_proj" : "kv_b_proj"));
}

std::vector<Layout> LayerPlan::after_attention(std::size_t layer) const {
  const auto [attention, has_experts] = model_.layers[layer];
  const std::string_view usual = deployment_.absorbs ? "v_up_proj o_proj" : "o_proj";
  const std::vector<Layout> out =
      layouts_of(attention == ModelConfig::Attention::linear ? "out_proj" : usual);
  if (!has_experts) return in_turn(out, layouts_of(model_.gates_mlp ? gated_mlp : plain_mlp));
  const bool runs_shared = model_.shared_width > 0 && !deployment_.fuses_shared_expert;
  return in_turn(in_turn(out, layouts_of(runs_shared ? router_and_shared_expert : lone_router)),
                 layouts_of(routed_experts));
}

std::optional<WeightFormat> LayerPlan::format_of(const Product& product, std::size_t layer) const {
  if (product.weights.empty()) return std::nullopt;
  return model_.quantisation.format_of(
      fmt::format("model.layers.{}.{}.{}", layer, product.module, product.weights));
}

std::vector<Layout> in_turn(const std::vector<Layout>& first, const std::vector<Layout>& second) {
  std::vector<Layout> both;
  for (const Layout& head : first) {
    for (const Layout& tail : second) append(both.emplace_back(head), tail);
  }
  return both;
}

}  // namespace kprof
