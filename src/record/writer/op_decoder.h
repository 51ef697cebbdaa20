#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kprof::record {

struct DecodedOp {
  std::string_view name;
  std::string_view source;
  std::string arguments;   ///< JSON, as a marker has them. Empty if there are none.
  std::string collective;  ///< The same.
  std::optional<std::int64_t> forward_thread;
  bool grad_enabled = false;
};

/// `encoded` is as the shim writes it; see op_encoding.h.
DecodedOp decode_op(std::string_view encoded);

}  // namespace kprof::record
