#include "core/error.h"
#include "core/text.h"
#include "ops/custom/cost_file.h"
#include "ops/devices/peaks.h"
#include "ops/estimate.h"
#include "ops/kernels/rule_file.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {
namespace {

void use_costs(std::string_view text) {
  const Tensor matrix{{6, 4}, {4, 1}, Dtype::f16};
  const Tensor vast{{INT64_MAX, -1, 0}, {}, Dtype::unknown};
  const Arguments arguments{
      {{matrix}, {std::int64_t{3}}, {IntegerList{2, 0}}, {TensorList{matrix, matrix}}, {None{}}, {vast}}};
  for (const DescribedOps& ops : parse_cost_file(text, "fuzz.costs")) {
    const Estimate result = estimate(ops.spec.get(), {ops.names.front(), &arguments});
    const Cost* cost = std::get_if<Cost>(&result);
    expect(!cost || (cost->work.flops >= 0 && cost->work.bytes >= 0), "a cost is not negative");
  }
}

void use_peaks(std::string_view text) {
  static const PeakTable known;
  PeakTable table = known;
  table.add(text, "fuzz.peaks");
  const auto found = table.find("My GPU", {Vendor::nvidia, 8, 0}, {.multiprocessors = 108});
  expect(!found || (found->peaks.fp32 > 0 && found->peaks.memory > 0), "a device has its two main peaks");
}

void use_rules(std::string_view text) {
  const RuleFile file = parse_rule_file(text, "fuzz.rules");
  for (const std::size_t position : file.patterns.matches({"void my::gemm<float>(int)", "my::gemm"}))
    expect(position < file.rules.size(), "a pattern has its rule");
}

}  // namespace

void settings(std::string_view text) {
  if (contains(text, "flops")) return use_costs(text);
  contains(text, "memory") ? use_peaks(text) : use_rules(text);
}

}  // namespace kprof::fuzz
