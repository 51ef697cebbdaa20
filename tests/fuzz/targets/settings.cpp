#include "core/error.h"
#include "core/settings_file.h"
#include "core/text.h"
#include "ops/catalog.h"
#include "ops/devices/peaks.h"
#include "ops/estimate.h"
#include "ops/kernels/tensor_core_rules.h"
#include "ops/serving/layer_plan.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {
namespace {

void use_costs(std::string_view text) {
  const Tensor matrix{{6, 4}, {4, 1}, Dtype::f16};
  const Tensor vast{{INT64_MAX, -1, 0}, {}, Dtype::unknown};
  const Arguments arguments{
      {{matrix}, {std::int64_t{3}}, {IntegerList{2, 0}}, {TensorList{matrix, matrix}}, {None{}}, {vast}}};
  static const OpCatalog built_in;
  OpCatalog catalog = built_in;
  catalog.add(text, "fuzz.costs");
  for_each_line(text, "fuzz.costs", [&](std::string_view line, int /*number*/) {
    if (!consume_prefix(line, "[")) return;
    const std::string_view op = trim(line.substr(0, line.find_first_of(",]")));
    const Estimate result = estimate(catalog.find(op), {op, &arguments});
    const Cost* cost = std::get_if<Cost>(&result);
    expect(!cost || (cost->work.flops >= 0 && cost->work.bytes >= 0), "a cost is not negative");
  });
}

void use_peaks(std::string_view text) {
  static const PeakTable known;
  PeakTable table = known;
  table.add(text, "fuzz.peaks");
  const auto found = table.find("My GPU", {Vendor::nvidia, 8, 0}, {.multiprocessors = 108});
  expect(!found || (found->peaks.fp32 > 0 && found->peaks.memory > 0), "a device has its two main peaks");
}

void use_rules(std::string_view text) {
  TensorCoreRules rules;
  rules.prepend("yes any function ^my::gemm$", "last.rules");
  rules.prepend(text, "fuzz.rules");
  const TensorCoreUse use = rules.judge("void my::gemm<float>(int)", {Vendor::nvidia, 8, 0});
  expect(use == TensorCoreUse::yes || contains(to_lower(text), name_of(use)), "an answer is a rule's");
}

void use_model(std::string_view text) try {
  const ModelConfig model = parse_model_config(text, "config.json");
  for (const Deployment& deployment : LayerPlan::deployments(model, {1, 2})) {
    const LayerPlan plan(model, deployment);
    for (const Layout& layout : in_turn(plan.before_attention(0), plan.after_attention(0))) {
      for (const Product* product : layout)
        expect(plan.cost_of(*product, 7, plan.format_of(*product, 0)).work.flops > 0, "a product has FLOPs");
    }
  }
} catch (const std::overflow_error&) {
  return;  // the analysis refuses such a model
}

}  // namespace

void settings(std::string_view text) {
  if (text.starts_with('{')) return use_model(text);
  if (contains(text, "flops")) return use_costs(text);
  contains(text, "memory") ? use_peaks(text) : use_rules(text);
}

}  // namespace kprof::fuzz
