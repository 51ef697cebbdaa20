#include "ops/params.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace kprof {

Params& Params::add(std::string_view name, std::string_view value) {
  text_ += fmt::format("{}{}={}", text_.empty() ? "" : ",", name, value);
  return *this;
}

Params& Params::add(std::string_view name, Count value) { return add(name, std::to_string(value.value())); }

Params& Params::add(std::string_view name, Count value, std::int64_t default_value) {
  return value == default_value ? *this : add(name, value);
}

Params& Params::add(std::string_view name, Dims values, std::int64_t default_value) {
  if (values.empty()) return *this;
  if (std::ranges::count(values, values.front()) == std::ssize(values))
    return add(name, values.front(), default_value);
  return add(name, fmt::format("{}", fmt::join(values, ",")));
}

}  // namespace kprof
