#include "ops/op_table.h"

#include <unordered_map>

#include "core/text.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

using OpIndex = std::unordered_map<std::string_view, OpSpec>;

OpIndex index_ops() {
  OpIndex index;
  const auto add = [&](Family family, std::span<const OpSpec> table) {
    for (OpSpec spec : table) {
      spec.family = family;
      for (const std::string_view name : split(spec.names, ' ')) index.emplace(name, spec);
    }
  };
  add(Family::gemm, gemm_ops());
  add(Family::conv, conv_ops());
  add(Family::attention, attention_ops());
  return index;
}

}  // namespace

std::string_view base_name(std::string_view op) {
  if (consume_prefix(op, "aten::")) op = op.substr(0, op.find('.'));
  if (op.size() > 1 && !op.ends_with("__")) consume_suffix(op, "_");
  return op;
}

const OpSpec* find_op(std::string_view op) {
  static const OpIndex index = index_ops();
  const auto found = index.find(base_name(op));
  return found == index.end() ? unlisted_attention_backend(base_name(op)) : &found->second;
}

std::string_view op_class_of(std::string_view op) {
  const OpSpec* spec = find_op(op);
  return spec ? spec->op_class : base_name(op);
}

}  // namespace kprof
