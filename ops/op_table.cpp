#include "ops/op_table.h"

#include <unordered_map>
#include <vector>

#include "core/text.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

std::vector<OpSpec> join_tables() {
  std::vector<OpSpec> ops;
  const auto add = [&](Family family, std::span<const OpSpec> table) {
    for (const OpSpec& spec : table) ops.emplace_back(spec).family = family;
  };
  add(Family::gemm, gemm_ops());
  add(Family::conv, conv_ops());
  add(Family::attention, attention_ops());
  return ops;
}

std::unordered_map<std::string_view, const OpSpec*> index_by_name() {
  std::unordered_map<std::string_view, const OpSpec*> index;
  for (const OpSpec& spec : all_ops()) {
    for (const std::string_view name : split(spec.names, ' ')) index.emplace(name, &spec);
  }
  return index;
}

}  // namespace

std::span<const OpSpec> all_ops() {
  static const std::vector<OpSpec> ops = join_tables();
  return ops;
}

std::string_view base_name(std::string_view op) {
  if (consume_prefix(op, "aten::")) op = op.substr(0, op.find('.'));
  if (op.size() > 1 && !op.ends_with("__")) consume_suffix(op, "_");
  return op;
}

const OpSpec* find_op(std::string_view op) {
  static const auto index = index_by_name();
  const auto found = index.find(base_name(op));
  return found == index.end() ? unlisted_attention_backend(base_name(op)) : found->second;
}

std::string_view op_class_of(std::string_view op) {
  const OpSpec* spec = find_op(op);
  return spec ? spec->op_class : base_name(op);
}

}  // namespace kprof
