#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"

namespace kprof {

struct WeightFormat {
  double bits = 16;                    ///< Of one weight, with its share of the scales and zero points.
  Dtype activations = Dtype::unknown;  ///< If they are quantised too, the type that the product is done in.
};

/// How a checkpoint's weights are stored.
class Quantisation {
 public:
  Quantisation() = default;
  /// From a `quantization_config`. Throws Error for a method that kprof does not know.
  explicit Quantisation(const nlohmann::json& config);

  /// Nothing for a module that is left as it was. Takes its path: "model.layers.3.mlp.down_proj".
  std::optional<WeightFormat> format_of(std::string_view module) const;
  bool applies() const { return format_.has_value(); }

 private:
  std::optional<WeightFormat> format_;
  std::vector<std::string> exceptions_;  // parts of paths, wildcards, or "re:" and a regular expression
};

}  // namespace kprof
