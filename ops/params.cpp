#include "ops/params.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"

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

Params& Params::shape(std::string_view name, Dims sizes) {
  return add(name, sizes.empty() ? "1" : fmt::format("{}", fmt::join(sizes, ",")));
}

std::string shape_text(Dims shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string_view param_value(std::string_view params, std::string_view name) {
  while (contains(params, "=")) {
    const std::string_view key = params.substr(0, params.find('='));
    params.remove_prefix(key.size() + 1);
    const std::size_t next = params.find('=');
    const std::string_view value =
        params.substr(0, next == std::string_view::npos ? next : params.rfind(',', next));
    if (key == name) return value;
    params.remove_prefix(std::min(value.size() + 1, params.size()));
  }
  return {};
}

}  // namespace kprof
