#include "ops/serving/quantisation.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "core/wildcards.h"
#include "ops/serving/config_keys.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

struct Method {
  std::string_view names;
  WeightFormat format;
};

// A scale for each row, or for a block of 128 by 128, adds nothing that matters.
constexpr auto methods = std::to_array<Method>({
    {"fp8 fbgemm_fp8 fp8_per_channel_per_token fp8_pb_wo w8a8_fp8", {8, Dtype::f8e4m3}},
    {"w8a8_int8 blockwise_int8", {8, Dtype::i8}},
    {"mxfp8", {8 + 8.0 / 32, Dtype::f8e4m3}},
    {"mxfp4", {4 + 8.0 / 32}},
    {"nvfp4 modelopt_fp4", {4 + 8.0 / 16, Dtype::f4x2}},
});

std::string text_of(const ConfigKeys& keys, const std::string& key) {
  const Json* value = keys.find(key);
  return value && value->is_string() ? to_lower(value->get<std::string>()) : "";
}

/// Zero if a group is a whole row, which GPTQ writes as -1.
double groups_per_weight(const ConfigKeys& keys) {
  const Json* size = keys.find("group_size");
  return size && *size > 0 ? 1.0 / static_cast<double>(keys.size("group_size")) : 0;
}

WeightFormat compressed_tensors(const ConfigKeys& keys) {
  const Json* groups = keys.find("config_groups");
  if (!groups || !groups->is_object() || groups->empty()) throw Error("it lacks the key \"config_groups\"");
  const ConfigKeys group(groups->front());
  if (!group.find("weights")) throw Error(R"(it lacks the key "weights" in "config_groups")");
  const ConfigKeys weights(*group.find("weights"));
  const double scale_bits = text_of(weights, "type") == "float" ? 8 : 16;
  WeightFormat format{static_cast<double>(weights.size("num_bits")) +
                      scale_bits * groups_per_weight(weights)};
  if (!group.find("input_activations")) return format;
  const ConfigKeys inputs(*group.find("input_activations"));
  const Dtype narrow_float = inputs.size("num_bits") == 4 ? Dtype::f4x2 : Dtype::f8e4m3;
  format.activations = text_of(inputs, "type") == "float" ? narrow_float : Dtype::i8;
  return format;
}

/// AMD's Quark names each tensor's type.
std::string quark_method(const ConfigKeys& keys) {
  const Json::json_pointer weight_type("/weight/dtype");
  const Json* all = keys.find("global_quant_config");
  const Json type = all && all->contains(weight_type) ? all->at(weight_type) : Json();
  if (type == "fp8_e4m3") return "fp8";
  return type == "fp4" ? "mxfp4" : "quark " + json_text(type);
}

WeightFormat format_in(const ConfigKeys& keys) {
  std::string method = text_of(keys, keys.find("quant_algo") ? "quant_algo" : "quant_method");
  if (method.empty()) throw Error("it lacks the key \"quant_method\"");
  if (method == "quark") method = quark_method(keys);
  for (const auto& [names, format] : methods) {
    if (std::ranges::count(split(names, ' '), method) > 0) return format;
  }
  if (method == "compressed-tensors") return compressed_tensors(keys);
  if (method == "bitsandbytes")
    return keys.flag_or("load_in_4bit", false) ? WeightFormat{4 + 32.0 / 64} : WeightFormat{8};
  if (!method.starts_with("gptq") && !method.starts_with("awq") && method != "auto-round")
    throw Error("kprof does not know the quantisation method \"{}\"", printable(ellipsize(method, 40)));
  // Each group has a scale of 16 bits, and perhaps a zero point as wide as a weight.
  const auto bits = static_cast<double>(keys.size(keys.find("w_bit") ? "w_bit" : "bits"));
  const bool has_zeros = keys.flag_or("zero_point", false) || !keys.flag_or("sym", true);
  return {bits + (16 + (has_zeros ? bits : 0)) * groups_per_weight(keys)};
}

bool names_module(std::string_view pattern, std::string_view module) {
  if (consume_prefix(pattern, "re:")) {
    const RE2 expression(pattern, RE2::Quiet);
    return expression.ok() && RE2::PartialMatch(module, expression);
  }
  // A model that also sees has its language model under one more name.
  if (const std::size_t layers = pattern.find("layers.");
      layers != std::string_view::npos && contains(pattern, "language_model"))
    pattern.remove_prefix(layers);
  return matches_wildcards(fmt::format("*.{}.*", pattern), fmt::format(".{}.", module));
}

}  // namespace

Quantisation::Quantisation(const Json& config) {
  if (!config.is_object()) throw Error("\"quantization_config\" must be an object");
  const ConfigKeys keys(config.contains("quantization") ? config["quantization"] : config);
  format_ = format_in(keys);
  for (const char* key : {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "exclude",
                          "llm_int8_skip_modules"}) {
    for (const Json& pattern : keys.list(key)) {
      if (pattern.is_string()) exceptions_.push_back(pattern);
    }
  }
}

std::optional<WeightFormat> Quantisation::format_of(std::string_view module) const {
  const auto names_it = [&](std::string_view pattern) { return names_module(pattern, module); };
  return std::ranges::any_of(exceptions_, names_it) ? std::nullopt : format_;
}

}  // namespace kprof
