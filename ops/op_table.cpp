#include "ops/op_table.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "core/text.h"
#include "ops/families/tables.h"
#include "ops/libraries/serving_tables.h"
#include "ops/libraries/training_tables.h"
#include "ops/libraries/xla/table.h"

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
  add(Family::attention, paged_attention_ops());
  add(Family::attention, latent_attention_ops());
  add(Family::gemm, low_bit_gemm_ops());
  add(Family::gemm, expert_ops());
  for (const Family family :
       {Family::norm, Family::pointwise, Family::softmax, Family::reduction, Family::copy})
    add(family, row_ops(family));
  add(Family::gemm, recurrent_ops());
  add(Family::pointwise, recurrent_gate_ops());
  add(Family::pointwise, pointwise_ops());
  add(Family::norm, norm_ops());
  add(Family::softmax, softmax_ops());
  add(Family::reduction, reduction_ops());
  add(Family::pooling, pooling_ops());
  add(Family::index, index_ops());
  add(Family::copy, copy_ops());
  add(Family::optimizer, optimizer_ops());
  add(Family::optimizer, bitsandbytes_optimizer_ops());
  add(Family::pointwise, bitsandbytes_quantiser_ops());
  add(Family::gemm, bitsandbytes_product_ops());
  add(Family::gemm, fused_linear_ops());
  add(Family::gemm, transformer_engine_product_ops());
  add(Family::attention, transformer_engine_attention_ops());
  add(Family::pointwise, transformer_engine_pointwise_ops());
  add(Family::pointwise, fused_activation_ops());
  add(Family::norm, fused_norm_ops());
  add(Family::softmax, fused_softmax_ops());
  add(Family::other, operation_fuser_ops());
  add(Family::communication, pipeline_ops());
  add(Family::communication, collective_ops());
  add(Family::other, wrapper_ops());
  return ops;
}

std::unordered_map<std::string_view, const OpSpec*> index_by_name() {
  std::unordered_map<std::string_view, const OpSpec*> index;
  for (const OpSpec& spec : all_ops()) {
    for (const std::string_view name : split(spec.names, ' ')) index.emplace(name, &spec);
  }
  return index;
}

/// The operator in a Python method's name, if it has in-place and reflected forms: "add" in "iadd" and
/// "radd".
bool is_binary_operator(std::string_view name) {
  static const auto operators =
      split("add sub mul div truediv floordiv mod pow matmul and or xor lshift rshift", ' ');
  return std::ranges::find(operators, name) != operators.end();
}

}  // namespace

std::span<const OpSpec> all_ops() {
  static const std::vector<OpSpec> ops = join_tables();
  return ops;
}

std::string_view base_name(std::string_view op) {
  if (consume_prefix(op, "aten::")) op = op.substr(0, op.find('.'));
  if (op.size() > 4 && op.starts_with("__") && op.ends_with("__")) {
    op = op.substr(2, op.size() - 4);
    return contains("ir", op.substr(0, 1)) && is_binary_operator(op.substr(1)) ? op.substr(1) : op;
  }
  if (op.size() > 1) consume_suffix(op, "_");
  return op;
}

bool is_in_place(std::string_view op) {
  if (consume_prefix(op, "aten::")) op = op.substr(0, op.find('.'));
  return op.ends_with("__") ? op.starts_with("__i") && is_binary_operator(base_name(op)) : op.ends_with('_');
}

const OpSpec* find_op(std::string_view op) {
  static const auto index = index_by_name();
  const std::string_view name = base_name(op);
  if (const auto found = index.find(name); found != index.end()) return found->second;
  if (const OpSpec* spec = xla_op(name)) return spec;
  if (const OpSpec* spec = unlisted_serving_op(name)) return spec;
  for (const auto find_by_pattern : {unlisted_attention_backend, triton_op, foreach_op, autograd_node}) {
    if (const OpSpec* spec = find_by_pattern(name)) return spec;
  }
  return nullptr;
}

std::string_view op_class_of(std::string_view op, const OpSpec* spec) {
  if (spec && !spec->op_class.empty()) return spec->op_class;
  std::string_view name = base_name(op);
  if (spec) consume_suffix(name, "_backward");
  return name;
}

}  // namespace kprof
