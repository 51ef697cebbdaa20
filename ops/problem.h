#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/copy_kind.h"
#include "core/shape.h"
#include "ops/collective_kind.h"
#include "ops/families/conv_shape.h"

// What a call computes, in the terms of its family. The element type is the Cost's.

namespace kprof {

/// `batch` products of an m-by-k and a k-by-n matrix. Plain, scaled, quantised, grouped and Triton products
/// are all this.
struct Gemm {
  std::int64_t batch = 1;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  bool a_transposed = false;  ///< Stored by columns.
  bool b_transposed = false;

  std::strong_ordering operator<=>(const Gemm&) const = default;
};

/// It has two axes or three. A 1-d convolution is a 2-d one of height 1, which is how PyTorch runs it.
struct Conv {
  enum class Pass : std::uint8_t {
    forward,
    input_gradient,
    weight_gradient,
    both_gradients,
    unknown_gradient,  ///< The call's arguments ask for neither, or were not recorded.
  };
  enum class Layout : std::uint8_t { unknown, channels_first, channels_last };

  std::int64_t batch = 1;
  std::int64_t channels = 1;  ///< Of the input.
  std::int64_t filters = 1;   ///< The channels of the output.
  Shape image;                ///< The input's size along each axis.
  std::vector<ConvAxis> axes;
  std::int64_t groups = 1;
  bool transposed = false;
  Pass pass = Pass::forward;
  Layout layout = Layout::unknown;  ///< Of the input, or in a backward pass of the output's gradient.

  std::strong_ordering operator<=>(const Conv&) const = default;
};

struct Attention {
  std::int64_t batch = 1;
  std::int64_t sequences = 0;  ///< Those packed end to end. Zero if each has its own row of the batch.
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t head_size = 0;
  std::int64_t value_size = 0;
  /// How many keys a query sees on each side of the diagonal. Nothing for no limit.
  std::optional<std::int64_t> behind, ahead;

  bool is_causal() const { return ahead == 0; }
  std::strong_ordering operator<=>(const Attention&) const = default;
};

struct Collective {
  CollectiveKind kind = CollectiveKind::unknown;
  std::int64_t bytes = 0;  ///< Of the message, as nccl-tests counts it.
  std::int64_t ranks = 0;  ///< In the group. Zero if unknown.

  std::strong_ordering operator<=>(const Collective&) const = default;
};

/// Memcpys and memsets.
struct Copy {
  CopyDirection direction = CopyDirection::none;
  std::int64_t bytes = 0;

  std::strong_ordering operator<=>(const Copy&) const = default;
};

/// A named list of sizes, or a named word that lives as long as the program.
struct Param {
  std::string name;
  std::variant<Shape, std::string_view> value;

  std::strong_ordering operator<=>(const Param&) const = default;
};

/// The problem of every other family, and of any op from a cost file, whose params are its tensors' shapes.
struct Generic {
  std::vector<Param> params;

  std::strong_ordering operator<=>(const Generic&) const = default;
};

using Problem = std::variant<Generic, Gemm, Conv, Attention, Collective, Copy>;

/// A size of a problem, under its name in `params`.
struct NamedSize {
  std::string_view name;
  std::int64_t size = 0;

  bool operator==(const NamedSize&) const = default;
};

/// The sizes along which tensor cores load and store: those of a GEMM's result, A and B, or the channels and
/// filters of a convolution without groups. Other problems have none.
inline std::vector<NamedSize> contiguous_sizes(const Problem& problem) {
  if (const auto* gemm = std::get_if<Gemm>(&problem)) {
    const NamedSize m{"m", gemm->m};
    const NamedSize n{"n", gemm->n};
    const NamedSize k{"k", gemm->k};
    return {n, gemm->a_transposed ? m : k, gemm->b_transposed ? k : n};
  }
  if (const auto* conv = std::get_if<Conv>(&problem); conv && conv->groups == 1)
    return {{"c", conv->channels}, {"f", conv->filters}};
  return {};
}

}  // namespace kprof
