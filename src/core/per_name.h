#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "core/string_pool.h"

namespace kprof {

/// Works something out once for each distinct name. Traces repeat a few hundred names a million times.
template <typename Value>
class PerName {
 public:
  PerName(const StringPool& strings, std::function<Value(std::string_view)> compute)
      : strings_(strings), compute_(std::move(compute)) {}

  Value operator[](StringId name) const {
    const auto index = static_cast<std::size_t>(name);
    if (index >= values_.size()) values_.resize(strings_.size());
    if (!values_[index]) values_[index] = compute_(strings_[name]);
    return *values_[index];
  }

 private:
  const StringPool& strings_;
  std::function<Value(std::string_view)> compute_;
  mutable std::vector<std::optional<Value>> values_;
};

}  // namespace kprof
