#include "parsers/markers/kprof_arguments.h"

#include <algorithm>

#include "core/json.h"
#include "core/json_scan.h"
#include "core/text.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

const Json& field(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

std::string_view text_of(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

std::optional<std::int64_t> integer_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_unsigned() && !std::in_range<std::int64_t>(value.get<std::uint64_t>()))
    return std::nullopt;
  return value.is_number_integer() ? std::optional(value.get<std::int64_t>()) : std::nullopt;
}

/// The items of `list`, if `convert` takes them all.
template <typename Item>
std::optional<std::vector<Item>> list_of(const Json& list, std::optional<Item> (*convert)(const Json&)) {
  if (!list.is_array()) return std::nullopt;
  std::vector<Item> items;
  for (const Json& value : list) {
    std::optional<Item> item = convert(value);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return items;
}

std::optional<Tensor> tensor_of(const Json& value) {
  std::optional<Shape> shape = list_of(field(value, "shape"), integer_of);
  if (!shape) return std::nullopt;
  return Tensor{std::move(*shape), list_of(field(value, "strides"), integer_of).value_or(Shape()),
                parse_dtype(text_of(field(value, "dtype")))};
}

/// A gap, as in the indices of `x[:, i]`, keeps its place as a tensor of which nothing is known.
std::optional<Tensor> tensor_or_gap_of(const Json& value) {
  return value.is_null() ? Tensor() : tensor_of(value);
}

ArgumentValue argument_of(const Json& value) {
  if (value.is_null()) return None{};
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return value.get<double>();
  if (const auto integer = integer_of(value)) return *integer;
  if (auto tensor = tensor_of(value)) return std::move(*tensor);
  if (auto integers = list_of(value, integer_of)) return std::move(*integers);
  if (auto tensors = list_of(value, tensor_or_gap_of)) return std::move(*tensors);
  if (const auto real = parse_number<double>(text_of(field(value, "float")))) return *real;
  return Unrecorded{};
}

}  // namespace

std::optional<Arguments> decode_kprof_arguments(std::string_view json) {
  if (!is_json_within_limits(json)) return std::nullopt;
  const Json list = Json::parse(json, nullptr, false);
  if (!list.is_array()) return std::nullopt;
  Arguments arguments;
  for (const Json& value : list) arguments.items.push_back({argument_of(value)});
  if (std::ranges::any_of(list, [](const Json& value) { return field(value, "strided") == false; }))
    arguments.items.push_back({std::int64_t{0}, "strided"});
  return arguments;
}

}  // namespace kprof
