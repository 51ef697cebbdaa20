#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/shape.h"

namespace kprof {

/// Builds a `params` cell: "m=128,n=256,k=64,dtype=f16".
class Params {
 public:
  Params& add(std::string_view name, std::string_view value);
  Params& add(std::string_view name, Count value);
  /// These leave out a value that is the default. A list whose items are all equal is written as one number.
  Params& add(std::string_view name, Count value, std::int64_t default_value);
  Params& add(std::string_view name, Dims values, std::int64_t default_value);
  Params& flag(std::string_view name, bool is_set) { return add(name, is_set ? 1 : 0, 0); }

  /// The type comes last.
  std::string finish(Dtype dtype) { return add("dtype", name_of(dtype)).text_; }

 private:
  std::string text_;
};

}  // namespace kprof
