#include "ops/kernels/tensor_core_rules.h"

#include <algorithm>
#include <cstddef>

#include "ops/kernels/kernel_name.h"
#include "ops/kernels/rule_file.h"

namespace kprof {
namespace {

constexpr std::string_view built_in_rules =
#include "tensor_cores.rules.inc"
    ;

}  // namespace

std::string_view name_of(TensorCoreUse use) {
  switch (use) {
    case TensorCoreUse::no: return "no";
    case TensorCoreUse::yes: return "yes";
    case TensorCoreUse::unknown: break;
  }
  return "unknown";
}

TensorCoreRules::TensorCoreRules() {
  static const auto built_in =
      std::make_shared<const RuleFile>(parse_rule_file(built_in_rules, "built-in rules"));
  files_.push_back(built_in);
}

void TensorCoreRules::prepend(std::string_view text, std::string_view source) {
  files_.insert(files_.begin(), std::make_shared<const RuleFile>(parse_rule_file(text, source)));
}

TensorCoreUse TensorCoreRules::judge(std::string_view kernel, Architecture architecture) const {
  const KernelName name = parse_kernel_name(kernel);
  const auto holds_gpu = [architecture](const GpuRange& range) { return range.holds(architecture); };
  for (const auto& file : files_) {
    for (const std::size_t index : file->patterns.matches(name)) {
      const TensorCoreRule& rule = file->rules[index];
      if (std::ranges::any_of(rule.gpus, holds_gpu)) return rule.answer;
    }
  }
  return TensorCoreUse::unknown;
}

}  // namespace kprof
