#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/architecture.h"

namespace kprof {

struct RuleFile;

enum class TensorCoreUse : std::uint8_t { no, unknown, yes };

std::string_view name_of(TensorCoreUse use);

/// Judges from its name whether a kernel uses tensor cores (matrix cores, on AMD). The first rule that
/// matches decides.
class TensorCoreRules {
 public:
  /// Starts with the built-in rules.
  TensorCoreRules();

  /// Puts the rules in `text` ahead of all present ones. Throws FileError, naming `source` and the line.
  void prepend(std::string_view text, std::string_view source);

  /// Takes the full name, demangled or not. Keep the result for each distinct name and architecture.
  TensorCoreUse judge(std::string_view kernel, Architecture architecture) const;

 private:
  std::vector<std::shared_ptr<const RuleFile>> files_;  // in the order they are tried
};

}  // namespace kprof
