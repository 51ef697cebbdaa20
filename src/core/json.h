#pragma once

#include <nlohmann/json.hpp>

#include <concepts>
#include <cstdint>
#include <utility>

// The JSON library, with integers read strictly. By itself it casts any number to any other, in range or not.
// Include this in its place, so that all of the program reads them in one way.

namespace kprof {

/// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const auto& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

struct JsonIntegerError : nlohmann::json::exception {
  JsonIntegerError() : nlohmann::json::exception(0, "expected an integer within range") {}
};

}  // namespace kprof

template <std::integral Integer>
  requires(!std::same_as<Integer, bool>)
struct nlohmann::adl_serializer<Integer> {
  template <typename Json>
  static void to_json(Json& stored, Integer value) {
    nlohmann::to_json(stored, value);
  }

  template <typename Json>
  static void from_json(const Json& stored, Integer& value) {
    const auto read_as = [&](auto wide) {
      nlohmann::from_json(stored, wide);
      if (!std::in_range<Integer>(wide)) throw kprof::JsonIntegerError();
      return static_cast<Integer>(wide);
    };
    if (!stored.is_number_integer()) throw kprof::JsonIntegerError();
    value = stored.is_number_unsigned() ? read_as(std::uint64_t{}) : read_as(std::int64_t{});
  }
};
