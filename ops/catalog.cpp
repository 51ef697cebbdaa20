#include "ops/catalog.h"

#include <algorithm>

#include "core/settings_file.h"
#include "core/text.h"
#include "ops/custom/formula.h"

namespace kprof {
namespace {

/// An op whose model is a few formulas.
struct FormulaOp : OpSpec {
  std::string arguments;  // behind `signature`
  Formula flops, bytes;
  Formula backward_flops, backward_bytes;  // both or neither
  Accuracy accuracy = Accuracy::exact;
};

Work evaluate(const Formula& flops, const Formula& bytes, Operands& op) {
  const Work work{flops(op), bytes(op)};
  require(work.flops >= 0 && work.bytes >= 0, "its formula gives a negative number");
  return work;
}

/// Its params are the shapes of the tensors that it names, and its type is the first one's.
Cost apply_formulas(Operands& op) {
  const auto& spec = static_cast<const FormulaOp&>(op.spec());
  Cost cost{evaluate(spec.flops, spec.bytes, op)};
  if (spec.backward_flops) cost.backward = evaluate(spec.backward_flops, spec.backward_bytes, op);
  Generic problem;
  for (const std::string_view name : split(spec.signature, ' ')) {
    const std::optional<Tensor> tensor = name == "_" ? std::nullopt : op.optional_tensor(name);
    if (!tensor) continue;
    problem.params.push_back({std::string(name), tensor->shape});
    if (cost.dtype == Dtype::unknown) cost.dtype = tensor->dtype;
  }
  cost.problem = std::move(problem);
  if (spec.accuracy == Accuracy::upper_bound) op.bound_from_above("it depends on data");
  if (spec.accuracy == Accuracy::assumed) op.assume("its cost file says so");
  return cost;
}

Accuracy parse_accuracy(std::string_view name) {
  for (const Accuracy accuracy : {Accuracy::exact, Accuracy::upper_bound, Accuracy::assumed}) {
    if (name_of(accuracy) == name) return accuracy;
  }
  throw Error("accuracy is exact, upper_bound or assumed");
}

void apply(const Setting& setting, FormulaOp& op) {
  const std::string value = to_lower(setting.value);
  const auto formula = [&] { return parse_formula(value, split(op.signature, ' ')); };
  if (setting.key == "family") op.family = parse_family(value);
  if (setting.key == "accuracy") op.accuracy = parse_accuracy(value);
  if (setting.key == "flops") op.flops = formula();
  if (setting.key == "bytes") op.bytes = formula();
  if (setting.key == "backward_flops") op.backward_flops = formula();
  if (setting.key == "backward_bytes") op.backward_bytes = formula();
}

std::shared_ptr<const OpSpec> op_of(const Section& section, std::string_view source) {
  auto op = std::make_shared<FormulaOp>();
  op->model = apply_formulas;
  if (const Setting* arguments = section.find("arguments")) op->arguments = to_lower(arguments->value);
  std::ranges::replace_if(op->arguments, [](char c) { return c == ',' || c == '\t'; }, ' ');
  op->signature = op->arguments;
  for (const Setting& setting : section.settings) {
    try {
      apply(setting, *op);
    } catch (const Error& error) {
      throw mistake_at(source, setting.line, error.what());
    }
  }
  if (!op->flops || !op->bytes) throw mistake_at(source, section.line, "an op needs both flops and bytes");
  if (!op->backward_flops != !op->backward_bytes) {
    throw mistake_at(source, section.line, "an op needs both backward_flops and backward_bytes, or neither");
  }
  return op;
}

}  // namespace

OpCatalog::OpCatalog() {
  add(
#include "custom/serving.costs.inc"
      , "serving.costs");
  add(
#include "custom/training.costs.inc"
      , "training.costs");
}

void OpCatalog::add(std::string_view text, std::string_view source) {
  constexpr std::string_view keys = "family arguments flops bytes backward_flops backward_bytes accuracy";
  for (const Section& section : parse_settings(text, source, keys)) {
    const std::shared_ptr<const OpSpec> spec = op_of(section, source);
    for (const std::string& name : section.names) from_files_[std::string(base_name(to_lower(name)))] = spec;
  }
}

const OpSpec* OpCatalog::find(std::string_view op) const {
  const auto found = from_files_.find(to_lower(base_name(op)));
  return found == from_files_.end() ? find_op(op) : found->second.get();
}

}  // namespace kprof
