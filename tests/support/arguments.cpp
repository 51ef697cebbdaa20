#include "tests/support/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

#include "core/text.h"
#include "parsers/markers/python_literal.h"

namespace kprof {
namespace {

Shape list_from(std::string_view text) { return parse_python_literal(text).value().integers().value(); }

Tensor tensor_from(std::string_view text) {
  const std::size_t bracket = text.find('[');
  const std::vector<std::string_view> lists = split(text.substr(bracket), '/');
  return {list_from(lists[0]), lists.size() > 1 ? list_from(lists[1]) : Shape(),
          parse_dtype(text.substr(0, bracket))};
}

ArgumentValue value_from(std::string_view text) {
  if (text == "?") return Unrecorded{};
  if (consume_prefix(text, "{") && consume_suffix(text, "}")) {
    TensorList tensors;
    for (const std::string_view item : split(text, ';')) tensors.push_back(tensor_from(item));
    return tensors;
  }
  if (const auto literal = parse_python_literal(text)) return scalar_argument(*literal);
  return tensor_from(text);
}

struct Speller {
  std::string operator()(Unrecorded /*value*/) const { return "?"; }
  std::string operator()(None /*value*/) const { return "None"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return fmt::format("{:#}", value); }
  std::string operator()(const std::string& text) const { return fmt::format("'{}'", text); }
  std::string operator()(const IntegerList& list) const { return fmt::format("[{}]", fmt::join(list, ",")); }
  std::string operator()(const Tensor& tensor) const {
    return fmt::format("{}{}{}", tensor.dtype == Dtype::unknown ? "?" : name_of(tensor.dtype),
                       (*this)(tensor.shape), tensor.strides.empty() ? "" : "/" + (*this)(tensor.strides));
  }
  std::string operator()(const TensorList& tensors) const {
    std::vector<std::string> items;
    for (const Tensor& tensor : tensors) items.push_back((*this)(tensor));
    return fmt::format("{{{}}}", fmt::join(items, ";"));
  }
};

}  // namespace

Arguments arguments_from(std::string_view notation) {
  Arguments arguments{.omits_defaults = consume_prefix(notation, "py ")};
  for (const std::string_view word : split(notation, ' ')) {
    const std::vector<std::string_view> sides = split(word, '=');
    arguments.items.push_back({value_from(sides.back()), std::string(sides.size() > 1 ? sides.front() : "")});
  }
  return arguments;
}

std::string notation_of(const Arguments& arguments) {
  std::vector<std::string> words;
  if (arguments.omits_defaults) words.emplace_back("py");
  for (const auto& [value, keyword] : arguments.items) {
    words.push_back((keyword.empty() ? "" : keyword + "=") + std::visit(Speller(), value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

Cost cost_of(std::string_view op, std::string_view notation, const Surroundings& surroundings) {
  const Arguments arguments = arguments_from(notation);
  const Estimate result = estimate(find_op(op), {op, &arguments}, surroundings);
  if (const auto* none = std::get_if<NoCost>(&result))
    throw std::runtime_error(fmt::format("{}: {}", op, none->reason));
  return std::get<Cost>(result);
}

NoCost no_cost_of(std::string_view op, std::string_view notation) {
  const Arguments arguments = arguments_from(notation);
  return std::get<NoCost>(estimate(find_op(op), {op, &arguments}));
}

}  // namespace kprof
