#include "ops/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"

namespace kprof {
namespace {

std::vector<std::string_view> choose_overload(std::string_view signature, const Arguments& given) {
  const std::vector<Argument>& arguments = given.items;
  const std::vector<std::string_view> overloads = split(signature, '|');
  for (const std::string_view overload : overloads) {
    if (given.omits_defaults || overload.ends_with("...")) break;
    std::vector<std::string_view> parameters = split(overload, ' ');
    if (arguments.size() == parameters.size() + 1 && std::holds_alternative<Tensor>(arguments.back().value))
      parameters.emplace_back("out");
    if (arguments.size() == parameters.size()) return parameters;
  }
  return overloads.empty() ? overloads : split(overloads.front(), ' ');
}

}  // namespace

const ArgumentValue* Operands::Bound::find(std::string_view name) const {
  const std::vector<Argument>& items = arguments->items;
  if (const auto named = std::ranges::find(items, name, &Argument::keyword); named != items.end())
    return &named->value;
  const std::size_t position = std::ranges::find(parameters, name) - parameters.begin();
  const bool is_given =
      position < std::min(parameters.size(), items.size()) && items[position].keyword.empty();
  return is_given ? &items[position].value : nullptr;
}

Operands::Operands(const OpSpec& spec, const OpCall& call, const Surroundings& surroundings)
    : spec_(spec), name_(call.name), surroundings_(surroundings) {
  calls_.push_back({call.arguments, choose_overload(spec.signature, *call.arguments)});
  for (const OpCall& outer : surroundings.enclosing) {
    if (const OpSpec* outer_spec = find_op(outer.name); outer_spec && outer.arguments)
      calls_.push_back({outer.arguments, choose_overload(outer_spec->signature, *outer.arguments)});
  }
}

Dtype Operands::guess_dtype(std::string_view name) {
  if (name == "mask") return Dtype::boolean;
  if (name == "index") return Dtype::i64;
  if (surroundings_.kernel_dtype != Dtype::unknown) {
    assume("type taken from the kernel's name");
    return surroundings_.kernel_dtype;
  }
  for (const OpCall& inner : surroundings_.inside) {
    if (const Tensor* tensor = inner.first_tensor(); tensor && tensor->dtype != Dtype::unknown) {
      assume("type taken from the ops inside it");
      return tensor->dtype;
    }
  }
  assume("type not recorded, taken as f32");
  return Dtype::f32;
}

Tensor Operands::typed(Tensor tensor, std::string_view name) {
  require(tensor.shape.empty() || std::ranges::min(tensor.shape) >= 0, "a size is negative");
  if (tensor.dtype == Dtype::unknown) tensor.dtype = guess_dtype(name);
  return tensor;
}

std::optional<Tensor> Operands::typed_tensor(const ArgumentValue* value, std::string_view name) {
  const auto* recorded = std::get_if<Tensor>(value);
  return recorded ? std::optional(typed(*recorded, name)) : std::nullopt;
}

Tensor Operands::tensor(std::string_view name) {
  if (auto found = optional_tensor(name)) return std::move(*found);
  lack(fmt::format("no shape was recorded for `{}`", name));
}

std::optional<Tensor> Operands::optional_tensor(std::string_view name) {
  return typed_tensor(calls_.front().find(name), name);
}

std::optional<Tensor> Operands::nearby_tensor(std::string_view name) {
  return typed_tensor(find_recorded(name), name);
}

Tensor Operands::tensor_or_scalar(std::string_view name) {
  const ArgumentValue* value = calls_.front().find(name);
  const bool may_be_scalar =
      value && (std::holds_alternative<Unrecorded>(*value) || (is_python_call() && real(name)));
  return may_be_scalar ? typed({}, name) : tensor(name);
}

TensorList Operands::named_tensors() {
  if (is_python_call()) return all_tensors();
  TensorList tensors;
  for (const std::string_view name : calls_.front().parameters) {
    if (name == "_" || name == "out") continue;
    if (auto found = optional_tensor(name)) tensors.push_back(std::move(*found));
  }
  return tensors;
}

TensorList Operands::all_tensors() {
  TensorList tensors;
  for (const Argument& argument : calls_.front().arguments->items) {
    if (&argument.value == calls_.front().find("out")) continue;
    if (auto found = typed_tensor(&argument.value, "")) tensors.push_back(std::move(*found));
    if (const auto* list = std::get_if<TensorList>(&argument.value)) {
      for (const Tensor& item : *list) tensors.push_back(typed(item, ""));
    }
  }
  return tensors;
}

std::optional<TensorList> Operands::tensor_list(std::string_view name, Dtype known) {
  const auto* recorded = std::get_if<TensorList>(calls_.front().find(name));
  if (!recorded) return std::nullopt;
  return transformed(*recorded, [&](Tensor item) {
    if (item.dtype == Dtype::unknown) item.dtype = known;
    return typed(std::move(item), name);
  });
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
  const bool has_default = !value && default_value && (is_python_call() || !takes(name));
  return has_default ? std::optional(IntegerList{*default_value}) : std::nullopt;
}

IntegerList Operands::all_integers() const {
  IntegerList numbers;
  for (const Argument& argument : calls_.front().arguments->items) {
    if (const auto* number = std::get_if<std::int64_t>(&argument.value)) numbers.push_back(*number);
  }
  return numbers;
}

std::optional<IntegerList> Operands::first_integer_list() const {
  for (const Argument& argument : calls_.front().arguments->items) {
    if (const auto* list = std::get_if<IntegerList>(&argument.value)) return *list;
  }
  return std::nullopt;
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
  return value ? std::holds_alternative<None>(*value) : is_python_call();
}

std::optional<Operands> Operands::forward() {
  const OpCall& call = surroundings_.forward;
  const OpSpec* spec = find_op(call.name);
  if (!spec || !call.arguments || name_ != fmt::format("{}Backward", call.name)) return std::nullopt;
  Operands operands(*spec, call, surroundings_);
  operands.node_ = this;
  return operands;
}

Cost Operands::cost_as(std::string_view op, const Arguments& arguments) {
  Estimate result = estimate(find_op(op), {op, &arguments});
  if (const auto* none = std::get_if<NoCost>(&result)) throw CannotModel(none->why, none->reason);
  Cost& cost = std::get<Cost>(result);
  weaken(cost.accuracy, cost.caveat);
  return std::move(cost);
}

Dtype Operands::result_dtype(Dtype usual) const {
  Dtype stated = Dtype::unknown;
  if (const auto* number = std::get_if<std::int64_t>(calls_.front().find("out_dtype")))
    stated = dtype_from_scalar_type(*number);
  if (const auto* out = std::get_if<Tensor>(calls_.front().find("out"))) stated = out->dtype;
  return stated == Dtype::unknown ? usual : stated;
}

void Operands::weaken(Accuracy accuracy, std::string_view why) {
  if (node_) node_->weaken(accuracy, why);
  accuracy_ = std::max(accuracy_, accuracy);
  if (!contains(caveat_, why)) caveat_.append(caveat_.empty() ? "" : "; ").append(why);
}

void Operands::qualify(Cost& cost) const {
  cost.accuracy = accuracy_;
  cost.caveat = caveat_;
}

}  // namespace kprof
