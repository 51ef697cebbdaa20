#include "parsers/markers/marker.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/autograd.h"
#include "core/json.h"
#include "core/json_scan.h"
#include "core/lists.h"
#include "core/op_call.h"
#include "core/python_source.h"
#include "core/text.h"
#include "parsers/markers/python_literal.h"
#include "trace/marker_fields.h"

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
std::optional<Tensor> tensor_or_gap(const Json& item) { return item.is_null() ? Tensor() : tensor_of(item); }

ArgumentValue argument_of(const Json& value) {
  if (value.is_null()) return None{};
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return value.get<double>();
  if (const auto integer = integer_of(value)) return *integer;
  if (auto tensor = tensor_of(value)) return std::move(*tensor);
  if (auto integers = list_of(value, integer_of)) return std::move(*integers);
  if (auto tensors = list_of(value, tensor_or_gap)) return std::move(*tensors);
  if (const auto real = parse_number<double>(text_of(field(value, "float")))) return *real;
  return Unrecorded{};
}

/// Reads the "args" of kprof's own marker. Nothing if it is no JSON array; an item that makes no sense is
/// Unrecorded, so that the others keep their places.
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

std::optional<std::int64_t> group_size_in(std::string_view collective) {
  if (collective.empty() || !is_json_within_limits(collective)) return std::nullopt;
  return integer_of(field(Json::parse(collective, nullptr, false), "group_size"));
}

/// Removes a trailing `, key = value` from `text`, and returns the value.
std::optional<std::string_view> take_last_field(std::string_view& text, std::string_view separator) {
  const std::size_t position = text.rfind(separator);
  if (position == std::string_view::npos) return std::nullopt;
  const std::string_view value = text.substr(position + separator.size());
  text = text.substr(0, position);
  return value;
}

/// Fields are taken from the end, because a name can hold commas.
Marker parse_emit_nvtx(std::string_view text) {
  std::string_view name = text;
  take_last_field(name, ", input_op_ids = ");
  const auto sizes = take_last_field(name, ", sizes = ");
  take_last_field(name, ", op_id = ");
  auto sequence = take_last_field(name, ", seq = ");
  if (!sequence) sequence = take_last_field(name, ", stashed seq = ");
  return {.form = name.size() == text.size() ? Marker::Form::plain : Marker::Form::emit_nvtx,
          .name = std::string(name),
          .sequence = parse_number<std::int64_t>(sequence.value_or("")).value_or(absent),
          .argument_text = sizes.value_or("")};
}

Marker parse_pyprof(std::string_view text) {
  if (contains(text, "'strRepr':")) return {.form = Marker::Form::context};
  if (contains(text, "'traceMarker':")) {
    std::vector<std::string> frames = stack_frames(text);
    std::erase_if(frames,
                  [](std::string_view frame) { return !is_user_source(frame.substr(0, frame.rfind(':'))); });
    return {.form = Marker::Form::context, .name = frames.empty() ? "" : frames.back()};
  }
  // The name is found without parsing the rest, so that an op with unreadable arguments keeps it.
  std::string name(pyprof_field(text, "op"));
  if (name.empty() || !contains(text, "'args':")) return {.name = std::string(text)};
  if (name == "forward") name = fmt::format("{}.forward", pyprof_field(text, "mod"));
  return {.form = Marker::Form::pyprof, .name = std::move(name), .argument_text = text};
}

/// `[]` stands for anything that is no tensor, and for a tensor without dimensions.
std::optional<Arguments> decode_sizes(const Literal& sizes) {
  if (!sizes.get_if<Literal::List>()) return std::nullopt;
  Arguments arguments;
  for (const Literal& item : sizes.items()) {
    Argument& argument = arguments.items.emplace_back();
    if (auto shape = item.integers(); shape && !shape->empty()) argument.value = Tensor{std::move(*shape)};
  }
  return arguments;
}

ArgumentValue decode_pyprof_argument(const Literal& argument) {
  if (auto shape = argument["shape"].integers()) {
    return Tensor{.shape = std::move(*shape), .dtype = parse_dtype(argument["dtype"].text())};
  }
  const Literal& value = argument["value"];
  if (argument["type"].text() == "float") {  // infinities and NaN are written as strings
    if (const auto real = parse_number<double>(value.text())) return *real;
  }
  return scalar_argument(value);
}

std::optional<Arguments> decode_pyprof(const Literal& marker) {
  if (!marker["args"].get_if<Literal::List>()) return std::nullopt;
  Arguments arguments{.omits_defaults = true};
  for (const Literal& item : marker["args"].items()) {
    arguments.items.push_back({decode_pyprof_argument(item), std::string(item["name"].text())});
  }
  return arguments;
}

}  // namespace

Marker parse_marker(std::string_view text) {
  if (const std::optional<MarkerFields> fields = split_marker(text)) {
    return {.form = fields->op.empty() ? Marker::Form::module : Marker::Form::kprof,
            .name = std::string(fields->op.empty() ? fields->module : fields->op),
            .sequence = std::max<std::int64_t>(fields->sequence.value_or(absent), absent),
            .forward_thread = fields->forward_thread.value_or(absent),
            .source = fields->source,
            .argument_text = fields->arguments};
  }
  if (text.starts_with(marker_prefix)) return {.name = std::string(text)};
  return text.starts_with("{'") ? parse_pyprof(text) : parse_emit_nvtx(text);
}

std::optional<Arguments> decode_arguments(const Marker& marker) {
  if (marker.form == Marker::Form::kprof) {
    std::optional<Arguments> arguments = decode_kprof_arguments(marker.argument_text);
    if (const auto size = group_size_in(marker.collective); size > 0 && arguments)
      arguments->items.push_back({*size, "group_size"});
    return arguments;
  }
  const std::optional<Literal> literal = parse_python_literal(marker.argument_text);
  if (!literal) return std::nullopt;
  return marker.form == Marker::Form::pyprof ? decode_pyprof(*literal) : decode_sizes(*literal);
}

std::string_view pyprof_field(std::string_view marker, std::string_view key) {
  const std::string opening = fmt::format("'{}': '", key);
  const std::size_t position = marker.find(opening);
  if (position == std::string_view::npos) return {};
  marker.remove_prefix(position + opening.size());
  return marker.substr(0, marker.find('\''));
}

std::vector<std::string> stack_frames(std::string_view marker) {
  const Literal literal = parse_python_literal(marker).value_or(Literal());
  return transformed(literal["traceMarker"].items(), [](const Literal& f) { return std::string(f.text()); });
}

bool is_vendor_library(std::string_view domain) {
  return domain == "NCCL" || domain == "CCCL" || domain.starts_with("cuBLAS") || domain.starts_with("cuDNN");
}

Span::Kind guess_span_kind(std::string_view name, bool has_sequence) {
  if (is_autograd_node(name)) return Span::Kind::op;
  const std::string_view head = name.substr(0, name.find('<'));  // without template arguments
  const bool is_prose = head.empty() || head.find_first_of(" #.(") != std::string_view::npos;
  const bool is_qualified =
      contains(name, "::") || name.starts_with("triton_") || name == "record_param_comms";
  return !is_prose && (is_qualified || has_sequence) ? Span::Kind::op : Span::Kind::range;
}

}  // namespace kprof
