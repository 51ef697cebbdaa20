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
    return index < values_.size() && values_[index] ? *values_[index] : compute(name);
  }

 private:
  // Apart, so that the usual case is small enough to be inlined.
  [[gnu::noinline]] Value compute(StringId name) const {
    values_.resize(strings_.size());
    return values_[static_cast<std::size_t>(name)].emplace(compute_(strings_[name]));
  }

  const StringPool& strings_;
  std::function<Value(std::string_view)> compute_;
  mutable std::vector<std::optional<Value>> values_;
};

}  // namespace kprof
