#include "ops/libraries/xla/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/hlo_arguments.h"
#include "core/text.h"
#include "ops/families/streaming.h"
#include "ops/libraries/xla/products.h"
#include "ops/libraries/xla/traffic.h"

namespace kprof {
namespace xla {
namespace {

constexpr std::string_view moves =
    "bitcast bitcast-convert broadcast concatenate constant convert copy copy-start dynamic-slice "
    "get-tuple-element iota pad parameter reshape reverse slice transpose tuple";
constexpr std::string_view indexes = "gather scatter dynamic-update-slice";

[[noreturn]] void lack_model(std::string_view op) {
  throw CannotModel(WhyNoCost::no_model, fmt::format("no cost model for HLO's {}", op));
}

Count taps_of(const Node& node) {
  const Dims window = node.integers("size");
  require(window.empty() || std::ranges::min(window) >= 0, "a size is negative");
  return element_count(window);
}

/// Of an instruction that is no product, where so many elements of its result are `needed`.
Count flops_of(const Node& node, Count needed) {
  if (is_arithmetic(node.op)) return needed;
  if (is_among(node.op, moves) || is_among(node.op, indexes)) return 0;
  if (node.op == "reduce" || node.op == "sort") return node.operand(0).elements();
  if (node.op == "reduce-window") return node.elements() * taps_of(node);
  if (node.op == "select-and-scatter") return node.operand(1).elements() * taps_of(node);
  if (node.op == "__cudnn$norm") return norm_flops * node.elements();
  lack_model(node.op);
}

/// Its params are those of the largest value in it, since a reduction's result says little.
Cost streaming(const Program& program, const Traffic& traffic) {
  const Node* subject = &program.back();
  Count most;
  Count flops;
  for (std::size_t i = 0; i < program.size(); ++i) {
    flops += flops_of(program[i], traffic.needed[i]);
    if (traffic.needed[i] != program[i].elements() || traffic.needed[i] <= most) continue;
    most = traffic.needed[i];
    subject = &program[i];
  }
  Cost cost = streaming_cost(subject->result(), program.back().result(), 0, 0);
  cost.work.flops = flops;
  cost.backward.reset();
  return cost;
}

/// As with a bias, what is fused around products adds bytes but no FLOPs. The largest gives the problem.
Cost compute(Operands& op) {
  const Program program = program_of(op);
  std::optional<Cost> main;
  Count flops;
  for (const Node& node : program) {
    if (!is_dot(node.op) && !is_convolution(node.op)) continue;
    Cost product = is_dot(node.op) ? cost_of_dot(node) : cost_of_convolution(node, op);
    flops += product.work.flops;
    if (!main || product.work.flops > main->work.flops) main = std::move(product);
  }
  const Traffic traffic = traffic_of(program, op);
  Cost cost = main ? std::move(*main) : streaming(program, traffic);
  cost.work = {main ? flops : cost.work.flops, traffic.bytes};
  return cost;
}

Cost attend(Operands& op) {
  const Program program = program_of(op);
  return cost_of_attention(program.back(), op);
}

/// A collective that XLA has combined from several counts as one message.
Cost communicate(Operands& op) {
  const Program program = program_of(op);
  const auto call = std::ranges::find_if(program, [](const Node& node) {
    return std::ranges::count(node.attributes, "group_size", &Argument::keyword) > 0;
  });
  require(call != program.end(), "it holds no collective");
  const Dtype dtype = call->operand(0).result().dtype;
  Count sent;
  for (const Node* operand : call->operands) sent += operand->bytes_of(operand->elements());

  std::string kind(call->op == "collective-permute" || call->op == "collective-permute-start" ? "send"
                                                                                              : call->op);
  std::erase(kind, '-');
  Arguments arguments{{{Tensor{{sent.value() / size_of(dtype)}, {}, dtype}, "input"}, {kind, "collective"}}};
  if (call->integer("group_size") > 0) arguments.items.push_back({call->integer("group_size"), "group_size"});
  return op.cost_as("record_param_comms", arguments);
}

Cost unknown(Operands& op) {
  const Program program = program_of(op);
  lack_model(program.back().op);
}

constexpr OpSpec spec(Family family, std::string_view names, std::string_view op_class,
                      Cost (*model)(Operands&) = compute) {
  return {.names = names, .op_class = op_class, .model = model, .family = family};
}

// clang-format off
constexpr auto ops = std::to_array<OpSpec>({
    spec(Family::gemm, "dot __cublas$gemm __cublas$lt$matmul", "matmul"),
    spec(Family::gemm, "__cublas$lt$matmul$f8", "scaled_mm"),
    spec(Family::gemm, "ragged-dot scaled-dot", "", unknown),
    spec(Family::reduction, "reduce", "reduce"),
    spec(Family::reduction, "sort", "sort"),
    spec(Family::pooling, "reduce-window select-and-scatter", "reduce_window"),
    spec(Family::norm, "__cudnn$norm", "norm"),
    spec(Family::index, indexes, "index"),
    spec(Family::copy, moves, "copy"),
    spec(Family::communication,
         "all-reduce all-reduce-start all-gather all-gather-start reduce-scatter all-to-all "
         "collective-broadcast collective-permute collective-permute-start",
         "collective", communicate),
});
// clang-format on
constexpr OpSpec convolution = spec(Family::conv, "", "conv");
constexpr OpSpec attention = spec(Family::attention, "", "attention", attend);
constexpr OpSpec elementwise = spec(Family::pointwise, "", "elementwise");
constexpr OpSpec other = spec(Family::other, "", "", unknown);

const OpSpec& spec_of(std::string_view op) {
  consume_suffix(op, "_fusion");
  if (is_convolution(op)) return convolution;
  if (op.starts_with("__cudnn$fmha")) return attention;
  if (op == "elementwise" || is_arithmetic(op)) return elementwise;
  const auto* const listed =
      std::ranges::find_if(ops, [&](const OpSpec& row) { return is_among(op, row.names); });
  return listed == ops.end() ? other : *listed;
}

}  // namespace
}  // namespace xla

const OpSpec* xla_op(std::string_view base_name) {
  return consume_prefix(base_name, hlo_op_prefix) ? &xla::spec_of(base_name) : nullptr;
}

}  // namespace kprof
