#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"
#include "ops/serving/quantisation.h"

namespace kprof {

/// A decoder-only language model, as its Hugging Face configuration describes it. Sizes are of the whole
/// model, and zero for what it lacks.
struct ModelConfig {
  enum class Attention : std::uint8_t { full, sliding, linear };
  struct Layer {
    Attention attention = Attention::full;
    bool has_experts = false;
  };

  std::string source;  ///< The file, for messages.
  std::vector<Layer> layers;
  Dtype dtype = Dtype::bf16;
  Quantisation quantisation;
  std::int64_t hidden = 0, vocabulary = 0;

  std::int64_t heads = 0, kv_heads = 0, head_size = 0, value_size = 0, window = 0;
  bool gates_attention = false;  ///< The projection of the queries is twice as wide.
  // Latent attention. `head_size` includes the rotary part.
  std::int64_t query_rank = 0, kv_rank = 0, rotary_size = 0;
  // Linear attention by the gated delta rule.
  std::int64_t linear_key_heads = 0, linear_key_size = 0, linear_value_heads = 0, linear_value_size = 0;

  std::int64_t mlp_width = 0;
  bool gates_mlp = true;
  std::int64_t experts = 0, experts_per_token = 0, expert_width = 0, shared_width = 0;
};

struct ServedModel {
  ModelConfig config;
  std::int64_t gpus = 0;  ///< That each layer is split over. Zero to tell it from the trace.
};

/// Throws FileError, naming `source` and the key at fault. `quantisation` is the text of ModelOpt's
/// hf_quant_config.json, if there is one.
ModelConfig parse_model_config(std::string_view text, std::string_view source,
                               std::string_view quantisation = {});

/// A config.json, or a model's folder, also as Hugging Face's cache keeps it. Throws FileError.
std::filesystem::path find_model_config(const std::filesystem::path& path);
ModelConfig read_model_config(const std::filesystem::path& path);

}  // namespace kprof
