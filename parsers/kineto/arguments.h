#pragma once

#include <optional>
#include <string_view>

#include "core/op_call.h"

namespace kprof {

/// An op's arguments as Kineto writes them: four JSON arrays with one item per argument. Each can be missing.
struct KinetoArguments {
  std::string_view dims;     ///< [[2, 3], []]
  std::string_view types;    ///< ["float", "Scalar"]
  std::string_view strides;  ///< [[3, 1], []]
  std::string_view values;   ///< ["", "0.5"]
};

/// Nothing if the dims make no sense.
std::optional<Arguments> decode_arguments(const KinetoArguments& text);

}  // namespace kprof
