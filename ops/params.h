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
  /// "shape=2,3". A tensor without dimensions has the shape 1.
  Params& shape(std::string_view name, Dims sizes);
  Params& flag(std::string_view name, bool is_set) { return add(name, is_set ? 1 : 0, 0); }

  /// The type comes last.
  std::string finish(Dtype dtype) { return add("dtype", name_of(dtype)).text_; }

 private:
  std::string text_;
};

/// "[2,3]"
std::string shape_text(Dims shape);

/// The value of `name` in a `params` cell. Empty if it is not there.
std::string_view param_value(std::string_view params, std::string_view name);

}  // namespace kprof
