#include "parsers/sqlite/stored_arguments.h"

#include <fmt/core.h>

#include "core/json.h"
#include "core/json_scan.h"
#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

Json json_of(const Tensor& tensor) {
  return {{"shape", tensor.shape}, {"strides", tensor.strides}, {"dtype", name_of(tensor.dtype)}};
}

Tensor tensor_of(const Json& json) {
  return {json.at("shape").get<Shape>(), json.at("strides").get<Shape>(),
          parse_dtype(json.at("dtype").get<std::string>())};
}

/// An object whose one key tells the kind. Reals are text, since JSON has no infinity.
struct Encoder {
  Json operator()(Unrecorded /*unused*/) const { return Json::object(); }
  Json operator()(None /*unused*/) const { return {{"none", true}}; }
  Json operator()(const Tensor& tensor) const { return {{"tensor", json_of(tensor)}}; }
  Json operator()(const TensorList& tensors) const { return {{"tensors", transformed(tensors, json_of)}}; }
  Json operator()(std::int64_t integer) const { return {{"integer", integer}}; }
  Json operator()(double real) const { return {{"real", fmt::format("{}", real)}}; }
  Json operator()(const IntegerList& integers) const { return {{"integers", integers}}; }
  Json operator()(const std::string& text) const { return {{"text", text}}; }
};

ArgumentValue value_of(const Json& item) {
  if (item.contains("none")) return None{};
  if (item.contains("tensor")) return tensor_of(item["tensor"]);
  if (item.contains("tensors")) return transformed(item["tensors"], tensor_of);
  if (item.contains("integer")) return item["integer"].get<std::int64_t>();
  if (item.contains("real")) {
    if (const auto real = parse_number<double>(item["real"].get<std::string>())) return *real;
  }
  if (item.contains("integers")) return item["integers"].get<IntegerList>();
  if (item.contains("text")) return item["text"].get<std::string>();
  return Unrecorded{};
}

}  // namespace

std::string stored_text(const Arguments& arguments) {
  Json items = Json::array();
  for (const auto& [value, keyword] : arguments.items) {
    Json& item = items.emplace_back(std::visit(Encoder(), value));
    if (!keyword.empty()) item["keyword"] = keyword;
  }
  return json_text(Json{{"items", items}, {"omits_defaults", arguments.omits_defaults}});
}

std::optional<Arguments> parse_stored_arguments(std::string_view text) try {
  if (!is_json_within_limits(text)) return std::nullopt;
  const Json json = Json::parse(text);
  Arguments arguments{.omits_defaults = json.at("omits_defaults").get<bool>()};
  for (const Json& item : json.at("items"))
    arguments.items.push_back({value_of(item), item.value("keyword", "")});
  return arguments;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace kprof
