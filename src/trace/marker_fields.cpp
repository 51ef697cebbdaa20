#include "trace/marker_fields.h"

#include <simdjson.h>

#include <string>

#include "core/text.h"

namespace kprof {
namespace {

namespace json = simdjson::ondemand;

std::optional<MarkerFields> fields_of(json::document marker) {
  MarkerFields fields;
  for (json::field field : marker.get_object()) {
    const json::raw_json_string key = field.key();
    json::value value = field.value();
    if (key == "kprof" && value.get_int64().value() != 1) return std::nullopt;
    if (key == "op") fields.op = value.get_string();
    if (key == "module") fields.module = value.get_string();
    if (key == "source") fields.source = value.get_string();
    if (key == "sequence") fields.sequence = value.get_int64().value();
    if (key == "forward_thread") fields.forward_thread = value.get_int64().value();
    if (key == "args") fields.arguments = trim_back(value.get_array().value().raw_json().value());
    // Version 1 let markers have any other key, so these two count only with a value of their own type.
    if (key == "parameters" && value.type() == json::json_type::array)
      fields.parameters = trim_back(value.get_array().value().raw_json().value());
    if (key == "grad_enabled" && value.type() == json::json_type::boolean)
      fields.grad_enabled = value.get_bool().value();
  }
  if (fields.op.empty() == fields.module.empty()) return std::nullopt;
  return fields;
}

}  // namespace

std::optional<MarkerFields> split_marker(std::string_view text) {
  if (!text.starts_with(marker_prefix)) return std::nullopt;
  static thread_local json::parser parser;
  static thread_local std::string padded;
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    return fields_of(parser.iterate(padded.data(), text.size(), padded.size()));
  } catch (const simdjson::simdjson_error&) {
    return std::nullopt;
  }
}

}  // namespace kprof
