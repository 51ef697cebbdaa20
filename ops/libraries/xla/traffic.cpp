#include "ops/libraries/xla/traffic.h"

#include <algorithm>
#include <ranges>

#include "core/text.h"
#include "ops/libraries/xla/products.h"

// Needs flow from the result back to the operands. A scan's body shows why that matters: it takes one layer's
// weights from a stack, and puts one layer's result into another, in place.
//
//     stack [12, 64] -> dynamic-slice [1, 64] -> tanh -> dynamic-update-slice [12, 64]
//     reads 64                                           writes 64

namespace kprof::xla {
namespace {

/// It has the elements of its operand, perhaps in another order or type.
bool rearranges(std::string_view op) {
  return is_among(op, "bitcast bitcast-convert convert copy reshape transpose reverse");
}

const Node& behind_bitcasts(const Node& node) {
  const Node* source = &node;
  while (source->op == "bitcast") source = &source->operand(0);
  return *source;
}

struct Need {
  Count elements;
  const Node* part = nullptr;  ///< What chose those elements. Needs with the same part are for the same ones.
  bool is_of_several_parts = false;
};

class TrafficCounter {
 public:
  TrafficCounter(const Program& program, Operands& op) : program_(program), op_(op), needs_(program.size()) {}

  Traffic run() && {
    const Node& root = program_.back();
    if (root.op != "tuple") write(root);
    for (const Node* output : root.op == "tuple" ? root.operands : std::vector<const Node*>()) write(*output);

    Traffic traffic{bytes_, std::vector<Count>(program_.size())};
    for (const Node& node : std::views::reverse(program_)) {
      const Need need = need_of(node);
      if (need.elements == 0) continue;
      if (need.is_of_several_parts && need.elements != node.elements())
        op_.bound_from_above("slices can overlap");
      const Count elements = traffic.needed[&node - program_.data()] =
          std::min(need.elements, node.elements());
      // A number in the code is no traffic.
      if (node.op == "parameter" || (node.op == "constant" && node.elements() > 1))
        traffic.bytes += node.bytes_of(elements);
      pass_on(node, {elements, need.part});
    }
    return traffic;
  }

 private:
  Need& need_of(const Node& node) { return needs_[&node - program_.data()]; }

  void ask(const Node& node, Need more) {
    Need& need = need_of(node);
    const auto is_whole = [&](const Need& some) {
      return !some.is_of_several_parts && some.elements >= node.elements();
    };
    if (more.elements == 0 || is_whole(need)) return;
    if (is_whole(more)) {
      need = {node.elements()};
    } else if (need.elements == 0 || need.part == more.part) {
      need = {std::max(need.elements, more.elements), more.part, need.is_of_several_parts};
    } else {
      need = {need.elements + more.elements, &node, true};
    }
  }

  void ask_whole(const Node& node) { ask(node, {node.elements()}); }

  void write(const Node& output) {
    const Node& source = behind_bitcasts(output);
    const bool updates = source.op == "dynamic-update-slice" || source.op == "scatter";
    if (updates && source.results.size() == 1 && behind_bitcasts(source.operand(0)).op == "parameter")
      return write_in_place(source);
    ask_whole(output);
    // A library's further results are scratch space, or saved for the backward pass.
    const bool has_one = output.op.starts_with("__") || output.results.size() == 1;
    bytes_ += has_one ? output.bytes_of(output.elements())
                      : kprof::bytes_of({output.results.begin(), output.results.end()});
  }

  void write_in_place(const Node& update) {
    const bool scatters = update.op == "scatter";
    const Count touched = std::min(update.operand(scatters ? 2 : 1).elements(), update.elements());
    bytes_ += update.bytes_of(touched);
    for (const Node* operand : update.operands | std::views::drop(1)) ask_whole(*operand);
    if (!scatters) return;
    op_.bound_from_above("indices can repeat");
    ask(update.operand(0), {touched, &update});
  }

  void pass_on(const Node& node, Need need) {
    if (node.op == "gather") op_.bound_from_above("indices can repeat");
    for (std::size_t place = 0; place < node.operands.size(); ++place)
      ask(*node.operands[place], need_from(node, place, need));
  }

  Need need_from(const Node& node, std::size_t place, Need need) {
    const Count all = node.operands[place]->elements();
    if (place == 0 && is_among(node.op, "slice dynamic-slice gather")) return {need.elements, &node};
    if (place == 0 && is_convolution(node.op)) return {elements_convolved(node), &node};
    if (place == 0 && node.op == "dynamic-update-slice" && need.elements == node.elements())
      return {all - std::min(node.operand(1).elements(), all), &node};
    if (need.elements == node.elements()) return {all};
    if (is_arithmetic(node.op) || rearranges(node.op)) {
      const Total share = Total{all.value()} * need.elements.value() + node.elements().value() - 1;
      return {static_cast<std::int64_t>(share / node.elements().value()), need.part};
    }
    if (all > 1) op_.bound_from_above("only part of a fused value is used");
    const bool only_places = is_among(node.op, "broadcast pad concatenate dynamic-update-slice");
    return only_places ? need : Need{all};
  }

  const Program& program_;
  Operands& op_;
  std::vector<Need> needs_;
  Count bytes_;
};

}  // namespace

Traffic traffic_of(const Program& program, Operands& op) { return TrafficCounter(program, op).run(); }

bool is_arithmetic(std::string_view op) {
  static const std::vector<std::string_view> names = split(
      "abs acos acosh add and asin asinh atan2 atanh cbrt ceil clamp compare complex cosh cosine "
      "count-leading-zeros divide erf exponential exponential-minus-one floor imag is-finite log "
      "log-plus-one "
      "logistic maximum minimum mulhi multiply negate not or popcnt power real reduce-precision remainder "
      "round-nearest-afz round-nearest-even rsqrt select shift-left shift-right-arithmetic "
      "shift-right-logical "
      "sign sine sinh sqrt stochastic-convert subtract tan tanh xor",
      ' ');
  return std::ranges::count(names, op) > 0;
}

}  // namespace kprof::xla
