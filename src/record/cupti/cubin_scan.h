#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace kprof::record {

struct ScannedKernel {
  std::string_view name;  ///< Mangled, and part of the cubin.
  /// Its first matrix instruction, as nvdisasm spells it ("HMMA"), or "none". Nothing if the code is for an
  /// architecture whose encodings have not been checked.
  std::optional<std::string_view> matrix_instruction;
};

/// Looks for matrix instructions in each kernel of a cubin. What is damaged or no cubin has no kernels.
std::vector<ScannedKernel> scan_cubin(std::string_view cubin);

}  // namespace kprof::record
