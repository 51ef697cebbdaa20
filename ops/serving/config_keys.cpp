#include "ops/serving/config_keys.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

/// Products of a few such sizes fit in 64 bits.
constexpr double largest_size = 1 << 24;

const Json& architectures() {
  static const Json parsed = Json::parse(
#include "serving/architectures.json.inc"
      , nullptr, true, true);
  return parsed;
}

[[noreturn]] void refuse(const std::string& key, const Json& value, std::string_view wanted) {
  throw Error("\"{}\" is {}, and must be {}", key, ellipsize(json_text(value), 40), wanted);
}

}  // namespace

ConfigKeys::ConfigKeys(const Json& file) : keys_(file) {
  if (!file.is_object()) throw Error("it is no model's configuration, which is a JSON object");
  // A model that also sees or hears keeps its language model's keys one or two levels down.
  bool is_nested = false;
  for (const char* part : {"thinker_config", "text_config", "llm_config", "language_config"}) {
    if (!keys_.contains(part) || !keys_[part].is_object()) continue;
    Json inner = std::move(keys_[part]);
    for (const char* inherited : {"quantization_config", "dtype", "torch_dtype"}) {
      if (inner[inherited].is_null()) inner[inherited] = keys_[inherited];
    }
    keys_ = std::move(inner);
    is_nested = true;
  }
  add_defaults(architectures()["model_types"]);
  if (is_nested) add_defaults(architectures()["nested_model_types"]);
}

void ConfigKeys::add_defaults(const Json& by_model_type) {
  const Json* type = find("model_type");
  const std::string name = type && type->is_string() ? type->get<std::string>() : "";
  for (const auto& [types, defaults] : by_model_type.items()) {
    if (std::ranges::count(split(types, ' '), name) == 0) continue;
    for (const auto& [key, value] : defaults.items()) {
      if (!find(key)) keys_[key] = value;
    }
  }
}

const Json* ConfigKeys::find(const std::string& key) const {
  std::vector<std::string> names = architectures()["names"].value(key, std::vector<std::string>());
  names.insert(names.begin(), key);
  for (const std::string& name : names) {
    if (const auto found = keys_.find(name); found != keys_.end() && !found->is_null()) return &*found;
  }
  return nullptr;
}

std::int64_t ConfigKeys::size(const std::string& key) const {
  if (!find(key)) throw Error("it lacks the key \"{}\"", key);
  const std::int64_t value = size_or(key, 0);
  if (value == 0) refuse(key, *find(key), "at least 1");
  return value;
}

std::int64_t ConfigKeys::size_or(const std::string& key, std::int64_t otherwise) const {
  const Json* value = find(key);
  if (!value) return otherwise;
  const double number = value->is_number() ? value->get<double>() : -1;
  if (number < 0 || number > largest_size || number != std::floor(number))
    refuse(key, *value, fmt::format("a whole number of at most {}", largest_size));
  return static_cast<std::int64_t>(number);
}

bool ConfigKeys::flag_or(const std::string& key, bool otherwise) const {
  const Json* value = find(key);
  if (value && !value->is_boolean()) refuse(key, *value, "true or false");
  return value ? value->get<bool>() : otherwise;
}

Json::array_t ConfigKeys::list(const std::string& key) const {
  const Json* value = find(key);
  if (value && !value->is_array()) refuse(key, *value, "a list");
  return value ? value->get<Json::array_t>() : Json::array_t();
}

}  // namespace kprof
