#include "ops/libraries/xla/program.h"

#include <algorithm>

namespace kprof::xla {
namespace {

template <typename Value>
const Value* attribute(const Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Argument::keyword);
  return found == node.attributes.end() ? nullptr : std::get_if<Value>(&found->value);
}

bool is_instruction(const Argument& argument) { return std::holds_alternative<TensorList>(argument.value); }

}  // namespace

const Tensor& Node::result() const {
  require(!results.empty(), "an instruction has no result");
  return results.front();
}

const Node& Node::operand(std::size_t place) const {
  require(place < operands.size(), "an instruction has too few operands");
  return *operands[place];
}

Dims Node::integers(std::string_view name) const {
  const auto* list = attribute<IntegerList>(*this, name);
  return list ? *list : Dims();
}

std::int64_t Node::integer(std::string_view name) const {
  const auto* number = attribute<std::int64_t>(*this, name);
  return number ? *number : 0;
}

std::string_view Node::text(std::string_view name) const {
  const auto* string = attribute<std::string>(*this, name);
  return string ? *string : std::string_view();
}

Count Node::bytes_of(Count elements) const {
  if (const std::int64_t bits = integer("element_bits"); bits > 0) return (elements * bits + 7).value() / 8;
  return results.empty() ? 0 : elements * size_of(results.front().dtype);
}

Program program_of(Operands& op) {
  const std::vector<Argument>& items = op.arguments().items;
  Program program;
  program.reserve(std::ranges::count_if(items, is_instruction));  // so that operands stay where they are
  for (auto item = std::ranges::find_if(items, is_instruction); item != items.end();) {
    const auto next = std::find_if(item + 1, items.end(), is_instruction);
    Node node{item->keyword, std::get<TensorList>(item->value), {item + 1, next}};
    for (const Tensor& result : node.results) {
      if (result.dtype == Dtype::unknown) lack("an element type is not known");
      require(result.shape.empty() || std::ranges::min(result.shape) >= 0, "a size is negative");
    }
    for (const std::int64_t number : node.integers("operands")) {
      require(number >= 0 && number < std::ssize(program), "an operand is not among the instructions");
      node.operands.push_back(&program[number]);
    }
    if (node.integer("is_dynamic") != 0) op.bound_from_above("a size is dynamic");
    program.push_back(std::move(node));
    item = next;
  }
  if (program.empty()) lack("its HLO is not in the trace; only an xplane.pb can hold it");
  return program;
}

std::int64_t size_at(const Tensor& tensor, std::int64_t axis) {
  require(axis >= 0 && axis < std::ssize(tensor.shape), "a dimension is out of range");
  return tensor.shape[axis];
}

std::int64_t stride_at(const Tensor& tensor, std::int64_t axis) {
  size_at(tensor, axis);
  return tensor.has_strides() ? tensor.strides[axis]
                              : element_count(Dims(tensor.shape).subspan(axis + 1)).value();
}

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

}  // namespace kprof::xla
