#pragma once

#include <string_view>
#include <vector>

#include "core/architecture.h"
#include "ops/kernels/name_patterns.h"
#include "ops/kernels/tensor_core_rules.h"

namespace kprof {

/// The architectures from `first` to `last`. An unknown version is 0 and an unknown vendor sorts first, so
/// only a range over a whole vendor holds the one, and only a range over all vendors holds the other.
struct GpuRange {
  Architecture first;
  Architecture last;

  bool holds(Architecture architecture) const { return first <= architecture && architecture <= last; }
};

struct TensorCoreRule {
  TensorCoreUse answer = TensorCoreUse::unknown;
  std::vector<GpuRange> gpus;
};

/// The rules of one file. `rules[i]` goes with the i-th of `patterns`.
struct RuleFile {
  std::vector<TensorCoreRule> rules;
  NamePatterns patterns;
};

/// Reads the format of docs/roofline.md. Throws FileError, naming `source` and the line.
RuleFile parse_rule_file(std::string_view text, std::string_view source);

}  // namespace kprof
