#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/json.h"

namespace kprof {

/// The keys of a model's configuration, under whichever name and at whichever depth its file has them. A key
/// that is null is missing. Faults throw Error, naming the key.
class ConfigKeys {
 public:
  explicit ConfigKeys(const nlohmann::json& file);

  /// Null if it is missing.
  const nlohmann::json* find(const std::string& key) const;
  /// A whole number from 1 up.
  std::int64_t size(const std::string& key) const;
  /// A whole number from 0 up.
  std::int64_t size_or(const std::string& key, std::int64_t otherwise) const;
  bool flag_or(const std::string& key, bool otherwise) const;
  /// Empty if it is missing.
  nlohmann::json::array_t list(const std::string& key) const;

 private:
  void add_defaults(const nlohmann::json& by_model_type);

  nlohmann::json keys_;
};

}  // namespace kprof
