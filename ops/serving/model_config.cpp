#include "ops/serving/model_config.h"

#include <algorithm>

#include "core/error.h"
#include "core/file.h"
#include "core/json_scan.h"
#include "core/text.h"
#include "ops/serving/config_keys.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Attention = ModelConfig::Attention;

constexpr std::int64_t most_layers = 4096;

Attention attention_named(const Json& type) {
  if (type == "full_attention" || type == "attention") return Attention::full;
  // No query of a chunk sees more keys than a window of the chunk's size has.
  if (type == "sliding_attention" || type == "chunked_attention") return Attention::sliding;
  if (type == "linear_attention") return Attention::linear;
  throw Error("kprof has no model for layers of the type {}, which \"layer_types\" names",
              ellipsize(json_text(type), 40));
}

Attention attention_of_layer(const ConfigKeys& keys, std::int64_t layer) {
  const auto is_last_of = [&](std::int64_t period) { return period > 0 && (layer + 1) % period == 0; };
  if (const std::int64_t period = keys.size_or("full_attention_interval", 0); period > 0)
    return is_last_of(period) ? Attention::full : Attention::linear;
  const bool slides = keys.size_or("sliding_window", 0) > 0 && keys.flag_or("use_sliding_window", true) &&
                      layer >= keys.size_or("max_window_layers", 0) &&
                      !is_last_of(keys.size_or("sliding_window_pattern", 0));
  return slides ? Attention::sliding : Attention::full;
}

std::vector<ModelConfig::Layer> layers_of(const ConfigKeys& keys) {
  const std::int64_t count = keys.size("num_hidden_layers");
  if (count > most_layers)
    throw Error("\"num_hidden_layers\" is {}, over the limit of {}", count, most_layers);
  const Json::array_t types = keys.list("layer_types");
  if (!types.empty() && std::ssize(types) != count)
    throw Error(R"("layer_types" has {} items, and "num_hidden_layers" is {})", types.size(), count);

  const Json::array_t dense = keys.list("mlp_only_layers");
  const std::int64_t period = std::max<std::int64_t>(keys.size_or("decoder_sparse_step", 1), 1);
  std::vector<ModelConfig::Layer> layers;
  layers.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    layers.push_back({types.empty() ? attention_of_layer(keys, i) : attention_named(types[i]),
                      keys.size_or("num_experts", 0) > 1 && i >= keys.size_or("first_k_dense_replace", 0) &&
                          (i + 1) % period == 0 && std::ranges::count(dense, Json(i)) == 0});
  }
  return layers;
}

void read_attention(const ConfigKeys& keys, ModelConfig& model) {
  const auto has = [&](Attention kind) {
    return std::ranges::count(model.layers, kind, &ModelConfig::Layer::attention) > 0;
  };
  model.heads = keys.size("num_attention_heads");
  model.kv_heads = keys.flag_or("multi_query", false) && !keys.flag_or("new_decoder_architecture", false)
                       ? 1
                       : keys.size_or("num_key_value_heads", model.heads);
  if (model.kv_heads == 0 || model.heads % model.kv_heads != 0)
    throw Error("\"num_key_value_heads\" is {}, which does not divide the {} heads", model.kv_heads,
                model.heads);
  model.gates_attention = keys.flag_or("attn_output_gate", false);
  if (has(Attention::sliding)) model.window = keys.size("sliding_window");

  model.kv_rank = keys.size_or("kv_lora_rank", 0);
  if (model.kv_rank > 0) {
    model.query_rank = keys.size_or("q_lora_rank", 0);
    model.rotary_size = keys.size("qk_rope_head_dim");
    model.head_size = keys.size("qk_nope_head_dim") + model.rotary_size;
    model.value_size = keys.size("v_head_dim");
  } else {
    const bool is_implied = !keys.find("head_dim") && model.hidden % model.heads == 0;
    model.head_size = is_implied ? model.hidden / model.heads : keys.size("head_dim");
    model.value_size = keys.size_or("v_head_dim", model.head_size);
  }
  if (!has(Attention::linear)) return;
  model.linear_key_heads = keys.size("linear_num_key_heads");
  model.linear_key_size = keys.size("linear_key_head_dim");
  model.linear_value_heads = keys.size("linear_num_value_heads");
  model.linear_value_size = keys.size("linear_value_head_dim");
}

void read_mlp(const ConfigKeys& keys, ModelConfig& model) {
  const auto with_experts = std::ranges::count(model.layers, true, &ModelConfig::Layer::has_experts);
  model.gates_mlp = keys.flag_or("gated_mlp", true);
  if (with_experts < std::ssize(model.layers)) {
    // Llama 4 has its experts' width under the usual name, and GPT-2 leaves out a width of four times.
    const char* key = keys.find("intermediate_size_mlp") ? "intermediate_size_mlp" : "intermediate_size";
    model.mlp_width = model.gates_mlp ? keys.size(key) : keys.size_or(key, 4 * model.hidden);
  }
  if (with_experts == 0) return;
  model.experts = keys.size("num_experts");
  model.experts_per_token = keys.size("num_experts_per_tok");
  model.expert_width =
      keys.size(keys.find("moe_intermediate_size") ? "moe_intermediate_size" : "intermediate_size");
  model.shared_width =
      keys.size_or("shared_expert_intermediate_size", keys.size_or("shared_experts", 0) * model.expert_width);
}

/// Engines run a model that is stored in f32 in 16 bits.
Dtype dtype_of(const ConfigKeys& keys) {
  const Json* name = keys.find("dtype");
  return name && (*name == "float16" || *name == "float32") ? Dtype::f16 : Dtype::bf16;
}

Json parse(std::string_view text) try {
  check_json_nesting(text);
  return Json::parse(text, nullptr, true, true);
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  throw Error("it is not JSON: {}", printable(ellipsize(what.substr(what.find("] ") + 2), 200)));
}

}  // namespace

ModelConfig parse_model_config(std::string_view text, std::string_view source,
                               std::string_view quantisation) try {
  const ConfigKeys keys(parse(text));
  ModelConfig model{std::string(source), layers_of(keys), dtype_of(keys)};
  model.hidden = keys.size("hidden_size");
  model.vocabulary = keys.size("vocab_size");
  read_attention(keys, model);
  read_mlp(keys, model);
  if (const Json* own = keys.find("quantization_config")) {
    model.quantisation = Quantisation(*own);
  } else if (!quantisation.empty()) {
    model.quantisation = Quantisation(parse(quantisation));
  }
  return model;
} catch (const Error& error) {
  throw FileError("{}: {}", source, error.what());
}

fs::path find_model_config(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return path;
  fs::path folder = path;
  if (fs::is_regular_file(path / "refs/main", error))
    folder /= fs::path("snapshots") / trim(read_text_file(path / "refs/main"));
  if (!fs::exists(folder / "config.json", error))
    throw FileError("{}: the folder has no config.json", folder.string());
  return folder / "config.json";
}

ModelConfig read_model_config(const fs::path& path) {
  const fs::path file = find_model_config(path);
  const fs::path beside = file.parent_path() / "hf_quant_config.json";
  std::error_code error;
  const bool has_beside = file.filename() == "config.json" && fs::exists(beside, error);
  return parse_model_config(read_text_file(file), file.string(), has_beside ? read_text_file(beside) : "");
}

}  // namespace kprof
