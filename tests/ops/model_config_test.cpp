#include "ops/serving/model_config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.h"
#include "ops/serving/engine.h"

namespace kprof {
namespace {

using testing::HasSubstr;

ModelConfig model_with(std::string_view keys) {
  return parse_model_config(
      fmt::format(R"({{"num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8,
                                             "intermediate_size": 2048, "vocab_size": 1000, {}}})",
                  keys),
      "c.json");
}

std::string refusal_of(std::string_view keys) try {
  model_with(keys);
  return "none";
} catch (const FileError& error) {
  return error.what();
}

/// A letter for each layer's attention, in upper case if it has experts.
std::string layers_of(std::string_view keys) {
  std::string letters;
  for (const auto& [attention, has_experts] : model_with(keys).layers)
    letters += (has_experts ? "FSL" : "fsl")[static_cast<int>(attention)];
  return letters;
}

double bits_of(std::string_view method, std::string_view module = "model.layers.3.mlp.down_proj") {
  const ModelConfig model = model_with(fmt::format(R"("quantization_config": {{{}}})", method));
  return model.quantisation.format_of(module).value_or(WeightFormat()).bits;
}

TEST(ModelConfig, TellsEachLayersKindInAnyOfItsSpellings) {
  EXPECT_EQ(layers_of(R"("sliding_window": null)"), "ffff");
  EXPECT_EQ(layers_of(R"("model_type": "mistral", "sliding_window": 4096)"), "ssss");
  EXPECT_EQ(layers_of(R"("model_type": "qwen2", "sliding_window": 4096)"), "ffff");
  EXPECT_EQ(layers_of(R"("use_sliding_window": true, "sliding_window": 9, "max_window_layers": 3)"), "fffs");
  EXPECT_EQ(layers_of(R"("model_type": "gemma2", "sliding_window": 9)"), "sfsf");
  EXPECT_EQ(layers_of(R"("n_routed_experts": 8, "num_experts_per_tok": 2, "first_k_dense_replace": 1)"),
            "fFFF");
  EXPECT_EQ(layers_of(R"("num_experts": 8, "moe_k": 2, "decoder_sparse_step": 2, "mlp_only_layers": [3])"),
            "fFff");
}

TEST(ModelConfig, TakesANestedLanguageModelWithItsTypesDefaults) {
  const ModelConfig model = parse_model_config(
      R"({"torch_dtype": "float16", "hidden_size": 1, "quantization_config": {"quant_method": "fp8"},
          "text_config": {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240,
                          "num_hidden_layers": 34, "sliding_window": 1024}})",
      "c.json");
  EXPECT_EQ(std::tuple(model.hidden, model.heads, model.kv_heads, model.head_size),
            std::tuple(2560, 8, 4, 256));
  EXPECT_EQ(std::ranges::count(model.layers, ModelConfig::Attention::full, &ModelConfig::Layer::attention),
            5);
  EXPECT_EQ(model.dtype, Dtype::f16);
  EXPECT_EQ(model.quantisation.format_of("model.layers.0.mlp.up_proj").value_or(WeightFormat()).activations,
            Dtype::f8e4m3);
}

TEST(ModelConfig, ReadsOlderNames) {
  const ModelConfig model = parse_model_config(
      R"({"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "n_inner": null, "vocab_size": 50257})",
      "c.json");
  EXPECT_EQ(std::tuple(model.head_size, model.mlp_width, model.gates_mlp), std::tuple(64, 3072, false));
}

TEST(ModelConfig, NamesTheKeyAtFault) {
  EXPECT_EQ(refusal_of(R"("num_experts": 8)"), R"(c.json: it lacks the key "num_experts_per_tok")");
  EXPECT_THAT(refusal_of(R"("head_dim": "64")"),
              HasSubstr(R"("head_dim" is "64", and must be a whole number)"));
  EXPECT_THAT(refusal_of(R"("head_dim": 1e30)"), HasSubstr("head_dim"));
  EXPECT_THAT(refusal_of(R"("num_key_value_heads": 3)"), HasSubstr("does not divide the 8 heads"));
  EXPECT_THAT(refusal_of(R"("layer_types": ["full_attention"])"), HasSubstr("has 1 items"));
  EXPECT_THAT(refusal_of(R"("layer_types": ["mamba", 1, 2, 3])"), HasSubstr(R"(layers of the type "mamba")"));
  EXPECT_THAT(refusal_of(R"("quantization_config": {"quant_method": "aqlm"})"),
              HasSubstr(R"(method "aqlm")"));
  EXPECT_THAT(refusal_of("oops"), HasSubstr("it is not JSON"));
}

TEST(Quantisation, CountsScalesAndZeroPoints) {
  EXPECT_EQ(bits_of(R"("quant_method": "mxfp4")"), 4.25);
  EXPECT_EQ(bits_of(R"("quant_method": "modelopt", "quant_algo": "NVFP4")"), 4.5);
  EXPECT_EQ(bits_of(R"("quant_method": "gptq", "bits": 4, "group_size": -1)"), 4);
  EXPECT_EQ(bits_of(R"("quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": true)"),
            4 + 20.0 / 128);
  EXPECT_EQ(bits_of(R"("quant_method": "compressed-tensors",
                       "config_groups": {"group_0": {"weights": {"num_bits": 4, "type": "int", "group_size": 32}}})"),
            4.5);
}

TEST(Quantisation, LeavesOutTheModulesThatItsListNames) {
  for (const char* name : {"mlp", "model.layers.*.mlp", "model.layers.3*", "re:.*down_proj$",
                           "model.language_model.layers.3.mlp"})
    EXPECT_EQ(bits_of(fmt::format(R"("quant_method": "fp8", "ignore": ["{}"])", name)), 16) << name;
  for (const char* name : {"mlp.gate", "model.layers.30.mlp", "re:(", "lm_head"})
    EXPECT_EQ(bits_of(fmt::format(R"("quant_method": "fp8", "ignore": ["{}"])", name)), 8) << name;
}

Batch batch_of(std::string_view range) { return read_step_mark(range).value_or(StepMark()).batch; }

TEST(StepMark, HasTheSumsOfEitherEngine) {
  const Batch mixed{{1, 5, {{8, 25, 40}}}, {1, 1, {{12, 1, 12}}}};
  EXPECT_EQ(batch_of("execute_6_context_1(sq5sk8sqsq25sqsk40)_generation_1(sq1sk12sqsq1sqsk12)"), mixed);
  EXPECT_EQ(
      batch_of(
          "step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 c_sqsq=25 c_sqsk=40 g_sq=1 g_sk=12 g_sqsq=1 g_sqsk=12]"),
      mixed);
  EXPECT_EQ(batch_of("step[DECODE bs=1 g_sqsq=1 g_sqsk=12 g_sk=12]").decode, mixed.decode);
  EXPECT_EQ(batch_of("execute_context_1(888_788544)_generation_0(0)").tokens(), 888);
  EXPECT_EQ(batch_of("step[MIXED bs=2]").tokens(), std::nullopt);
}

TEST(StepMark, LeavesOutWhatCannotBeTrue) {
  EXPECT_FALSE(batch_of("execute_5_context_1(sq5sk2sqsq25sqsk10)_generation_0(0)").prefill.lengths);
  EXPECT_EQ(batch_of("step[EXTEND bs=1 toks=9223372036854775807]").tokens(), std::nullopt);
  for (const char* other : {"execute_model", "step[IDLE bs=1]", "step[DECODE]", "step 7"})
    EXPECT_FALSE(read_step_mark(other)) << other;
}

}  // namespace
}  // namespace kprof
