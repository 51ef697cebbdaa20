#pragma once

#include "parsers/input/json_stream.h"
#include "parsers/rocm/importer.h"

namespace kprof {

/// From an agent as the JSON lists it. The database keeps the same text.
inline Device device_of_agent(std::int64_t gpu_index, std::string_view product_name,
                              simdjson::simdjson_result<JsonValue> agent) {
  Device device = device_of_agent(gpu_index, product_name,
                                  [&](std::string_view key) { return json_integer(agent[key]); });
  device.resources.memory_bytes =
      std::max<std::int64_t>(json_integer(agent["mem_banks"].at(0)["size_in_bytes"]).value_or(0), 0);
  return device;
}

}  // namespace kprof
