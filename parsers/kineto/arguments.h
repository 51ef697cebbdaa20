#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/op_call.h"

namespace kprof {

/// An op's arguments as Kineto writes them: four JSON arrays with one item per argument. Each can be missing.
struct KinetoArguments {
  std::string_view dims;     ///< [[2, 3], []]
  std::string_view types;    ///< ["float", "Scalar"]
  std::string_view strides;  ///< [[3, 1], []]
  std::string_view values;   ///< ["", "0.5"]

  // A collective has these too, even where shapes were not recorded. They become keyword arguments.
  std::string_view collective;
  std::string_view in_elements;
  std::string_view out_elements;
  std::string_view group_size;
  std::string_view element_type;

  bool empty() const { return dims.size() <= 2 && collective.empty(); }
  /// Appends a text that is the same for equal arguments only.
  void append_to(std::string& key) const;
};

/// Nothing if the dims make no sense.
std::optional<Arguments> decode_arguments(const KinetoArguments& text);

}  // namespace kprof
