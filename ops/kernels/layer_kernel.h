#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/dtype.h"
#include "ops/kernels/tiling.h"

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

  Job job = Job::unknown;
  Dtype dtype = Dtype::unknown;
  bool is_unquantised = false;   ///< A product whose operands are known both to have `dtype`.
  bool unpacks_weights = false;  ///< A product for low-bit weights, whose name does not tell how many bits.
  bool has_fp8_cache = false;
  bool has_block_per_token = false;
  std::optional<Tiling> tiling;
  std::int64_t key_bytes = 0;  ///< Of a token in the cache, if the name tells.
  std::int64_t gpus = 0;       ///< That an all-reduce adds up, if its name tells.

  bool multiplies() const { return job == Job::product || job == Job::expert_product; }
  bool attends() const { return job == Job::attention || job == Job::linear_attention; }
};

/// This runs many patterns, so keep the result for each distinct name.
LayerKernel layer_kernel(std::string_view name);

}  // namespace kprof
