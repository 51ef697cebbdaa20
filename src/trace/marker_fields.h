#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kprof {

/// kprof's own NVTX marker is a JSON object whose first key gives the format's version:
///
///     {"kprof":1,"op":"aten::relu","sequence":8,"args":[{"dtype":"f32","shape":[2,3],"strides":[3,1]}]}
inline constexpr std::string_view marker_prefix = R"({"kprof":)";

/// A marker names an op or a module. Fields that it lacks are empty.
struct MarkerFields {
  std::string_view op;
  std::string_view module;
  std::string_view source;
  std::string_view arguments;   ///< A JSON array, not yet checked.
  std::string_view parameters;  ///< The same.
  std::optional<bool> grad_enabled;
  std::optional<std::int64_t> sequence;
  std::optional<std::int64_t> forward_thread;
};

/// Nothing if `text` is no marker of a known version. The views last until this thread's next call.
std::optional<MarkerFields> split_marker(std::string_view text);

}  // namespace kprof
