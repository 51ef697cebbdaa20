#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kprof {

enum class Family : std::uint8_t {
  gemm,
  conv,
  attention,
  norm,
  softmax,
  pointwise,
  reduction,
  pooling,
  index,
  copy,
  optimizer,
  communication,
  other,
};

inline constexpr auto family_names =
    std::to_array<std::string_view>({"gemm", "conv", "attention", "norm", "softmax", "pointwise", "reduction",
                                     "pooling", "index", "copy", "optimizer", "communication", "other"});

constexpr std::string_view name_of(Family family) { return family_names[static_cast<std::size_t>(family)]; }

/// Throws UsageError, with the valid names.
Family parse_family(std::string_view name);

/// The families whose work is matrix products, and so can run on tensor cores.
constexpr bool is_matrix_work(Family family) {
  return family == Family::gemm || family == Family::conv || family == Family::attention;
}

}  // namespace kprof
