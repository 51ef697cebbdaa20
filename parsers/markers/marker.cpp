#include "parsers/markers/marker.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/autograd.h"
#include "core/python_source.h"
#include "core/text.h"
#include "parsers/markers/kprof_arguments.h"
#include "parsers/markers/python_literal.h"
#include "trace/marker_fields.h"

namespace kprof {
namespace {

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
  if (marker.form == Marker::Form::kprof) return decode_kprof_arguments(marker.argument_text);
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
  std::vector<std::string> frames;
  for (const Literal& item : literal["traceMarker"].items()) frames.emplace_back(item.text());
  return frames;
}

bool is_vendor_library(std::string_view domain) {
  return domain == "NCCL" || domain == "CCCL" || domain.starts_with("cuBLAS") || domain.starts_with("cuDNN");
}

Span::Kind guess_span_kind(std::string_view name, bool has_sequence) {
  if (is_autograd_node(name)) return Span::Kind::op;
  const std::string_view before_template = name.substr(0, name.find('<'));
  const bool is_prose =
      before_template.empty() || before_template.find_first_of(" #.(") != std::string_view::npos;
  const bool is_qualified =
      contains(name, "::") || name.starts_with("triton_") || name == "record_param_comms";
  return !is_prose && (is_qualified || has_sequence) ? Span::Kind::op : Span::Kind::range;
}

}  // namespace kprof
