#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/dtype.h"

namespace kprof {

/// What a kernel's name tells of its job in a layer of a language model.
struct LayerKernel {
  enum class Job : std::uint8_t {
    unknown,
    product,
    expert_product,
    attention,
    linear_attention,
    norm,
    activation,
    rotary,
    cache_write,
    all_reduce,
    prepares,  ///< Quantises or routes the input of the next product or attention.
    finishes,  ///< Adds up the parts of the last one's result.
  };

  /// A block computes so much of the result, in one orientation or the other. Grids are whole clusters.
  struct Tiling {
    std::array<std::int64_t, 2> tile{};
    std::array<std::int64_t, 2> cluster{1, 1};
  };

  Job job = Job::unknown;
  Dtype dtype = Dtype::unknown;
  bool is_unquantised = false;  ///< A vendor's product, whose operands both have `dtype`.
  bool has_fp8_cache = false;
  bool has_block_per_token = false;
  std::optional<Tiling> tiling;  ///< Only where each tile has one block.

  bool multiplies() const { return job == Job::product || job == Job::expert_product; }
  bool attends() const { return job == Job::attention || job == Job::linear_attention; }
};

/// This runs many patterns, so keep the result for each distinct name.
LayerKernel layer_kernel(std::string_view name);

}  // namespace kprof
