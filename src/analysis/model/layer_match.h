#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ops/devices/peaks.h"
#include "ops/serving/layer_plan.h"
#include "trace/trace.h"

namespace kprof {

/// The kernels that one device runs for one step of an engine, in order.
struct ForwardPass {
  struct Kernel {
    LayerKernel kind;
    Nanoseconds duration = 0;
    Geometry::Extent grid{};
    const Gemm* shapes = nullptr;  ///< Of its op, if that has them.
  };

  std::vector<Kernel> kernels;
  std::int64_t tokens = 0;
  std::int64_t multiprocessors = 0;
  const Peaks* peaks = nullptr;
};

struct LayerMatch {
  struct Role {
    /// Of a kernel between two layers' products, it is the later one. Past the last layer it is their number.
    std::size_t layer = 0;
    const Product* product = nullptr;
  };

  const LayerPlan* plan = nullptr;
  std::vector<Role> roles;  ///< By kernel.
  double misfit = 0;        ///< How far the products' times are from being in proportion to their work.
};

/// The match, or what differs. Throws std::overflow_error.
std::variant<LayerMatch, std::string> match_layers(const ForwardPass& pass, const LayerPlan& plan);

/// How a kernel's weights are stored: as the checkpoint has them, unless its name shows that the engine has
/// converted them.
std::optional<WeightFormat> format_in(const LayerKernel& kernel, std::optional<WeightFormat> of_checkpoint);

}  // namespace kprof
