#include "ops/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace kprof {
namespace {

bool is_tensor(const Argument& argument) { return std::holds_alternative<Tensor>(argument.value); }

std::vector<std::string_view> choose_overload(std::string_view signature,
                                              const std::vector<Argument>& arguments) {
  const std::vector<std::string_view> overloads = split(signature, '|');
  for (const std::string_view overload : overloads) {
    std::vector<std::string_view> parameters = split(overload, ' ');
    if (arguments.size() == parameters.size() + 1 && is_tensor(arguments.back()))
      parameters.emplace_back("out");
    if (arguments.size() == parameters.size()) return parameters;
  }
  return overloads.empty() ? overloads : split(overloads.front(), ' ');
}

}  // namespace

Operands::Bound::Bound(const OpCall& call)
    : arguments(call.arguments),
      parameters(choose_overload(find_op(call.name)->signature, arguments->items)) {}

const ArgumentValue* Operands::Bound::find(std::string_view name) const {
  const std::vector<Argument>& items = arguments->items;
  if (const auto named = std::ranges::find(items, name, &Argument::keyword); named != items.end())
    return &named->value;
  const std::size_t position = std::ranges::find(parameters, name) - parameters.begin();
  const bool is_given =
      position < std::min(parameters.size(), items.size()) && items[position].keyword.empty();
  return is_given ? &items[position].value : nullptr;
}

Operands::Operands(const OpCall& call, const Surroundings& surroundings) : surroundings_(surroundings) {
  calls_.emplace_back(call);
  for (const OpCall& outer : surroundings.enclosing) {
    if (outer.arguments && find_op(outer.name)) calls_.emplace_back(outer);
  }
}

std::optional<Tensor> Operands::typed_tensor(const ArgumentValue* value) {
  const auto* recorded = std::get_if<Tensor>(value);
  if (!recorded) return std::nullopt;
  Tensor tensor = *recorded;
  require(std::ranges::all_of(tensor.shape, [](std::int64_t size) { return size >= 0; }),
          "a size is negative");
  if (tensor.dtype == Dtype::unknown) {
    const bool name_tells = surroundings_.kernel_dtype != Dtype::unknown;
    assume(name_tells ? "type taken from the kernel's name" : "type not recorded, taken as f32");
    tensor.dtype = name_tells ? surroundings_.kernel_dtype : Dtype::f32;
  }
  return tensor;
}

Tensor Operands::tensor(std::string_view name) {
  if (auto found = optional_tensor(name)) return std::move(*found);
  throw CannotModel(Gap::missing_argument, fmt::format("no shape was recorded for `{}`", name));
}

std::optional<Tensor> Operands::optional_tensor(std::string_view name) {
  return typed_tensor(calls_.front().find(name));
}

std::optional<Tensor> Operands::nearby_tensor(std::string_view name) {
  return typed_tensor(find_recorded(name));
}

const Tensor* Operands::next_input() const {
  const Arguments* arguments = surroundings_.next.arguments;
  return arguments && !arguments->items.empty() ? std::get_if<Tensor>(&arguments->items.front().value)
                                                : nullptr;
}

const ArgumentValue* Operands::find_recorded(std::string_view name) const {
  for (const Bound& call : calls_) {
    const ArgumentValue* value = call.find(name);
    if (value && !std::holds_alternative<Unrecorded>(*value) && !std::holds_alternative<None>(*value))
      return value;
  }
  return nullptr;
}

std::optional<std::int64_t> Operands::integer(std::string_view name,
                                              std::optional<std::int64_t> default_value) const {
  const std::optional<IntegerList> list = integers(name, default_value);
  return list && list->size() == 1 ? std::optional(list->front()) : std::nullopt;
}

std::optional<IntegerList> Operands::integers(std::string_view name,
                                              std::optional<std::int64_t> default_value) const {
  const ArgumentValue* value = find_recorded(name);
  if (const auto* list = std::get_if<IntegerList>(value)) return *list;
  if (const auto* number = std::get_if<std::int64_t>(value)) return IntegerList{*number};
  const bool has_default =
      !value && default_value && (calls_.front().arguments->omits_defaults || !takes(name));
  return has_default ? std::optional(IntegerList{*default_value}) : std::nullopt;
}

std::optional<double> Operands::real(std::string_view name) const {
  const ArgumentValue* value = find_recorded(name);
  if (const auto* number = std::get_if<std::int64_t>(value)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<double>(value)) return *number;
  return std::nullopt;
}

std::string_view Operands::text(std::string_view name) const {
  const auto* string = std::get_if<std::string>(find_recorded(name));
  return string ? *string : std::string_view();
}

bool Operands::takes(std::string_view name) const {
  return std::ranges::find(calls_.front().parameters, name) != calls_.front().parameters.end();
}

bool Operands::is_none(std::string_view name) const {
  const ArgumentValue* value = calls_.front().find(name);
  return value ? std::holds_alternative<None>(*value) : calls_.front().arguments->omits_defaults;
}

Dtype Operands::result_dtype(Dtype usual) const {
  Dtype stated = Dtype::unknown;
  if (const auto* number = std::get_if<std::int64_t>(calls_.front().find("out_dtype")))
    stated = dtype_from_scalar_type(*number);
  if (const auto* out = std::get_if<Tensor>(calls_.front().find("out"))) stated = out->dtype;
  return stated == Dtype::unknown ? usual : stated;
}

void Operands::weaken(Accuracy accuracy, std::string_view why) {
  accuracy_ = std::max(accuracy_, accuracy);
  if (!contains(caveat_, why)) caveat_.append(caveat_.empty() ? "" : "; ").append(why);
}

void Operands::qualify(Cost& cost) const {
  cost.accuracy = accuracy_;
  cost.caveat = caveat_;
}

}  // namespace kprof
