#include "gen/syntax/inputs.h"

#include <algorithm>
#include <deque>

#include "gen/ir/linear.h"
#include "gen/syntax/parameters.h"

namespace kprof::gen {
namespace {

using Kind = Syntax::Kind;

std::optional<Type> type_of(Dtype dtype) {
  return dtype == Dtype::b16 ? Type::bf16 : parse_type(name_of(dtype));
}

bool is_float(Dtype dtype) { return dtype == Dtype::f64 || is_float(type_of(dtype).value_or(Type::i32)); }

/// Null unless `syntax` is the name of a parameter without a value.
Evaluator::Global* open_parameter(Evaluator& evaluator, const Syntax& syntax) {
  const auto found = evaluator.globals.find(syntax.word);
  if (syntax.kind != Kind::name || found == evaluator.globals.end() || found->second.value) return nullptr;
  return found->second.statement->keyword == "param" ? &found->second : nullptr;
}

/// Whether `syntax` names a parameter that the user gave, or one whose default does.
bool follows_from_arguments(const Evaluator& evaluator, const Syntax& syntax) {
  std::vector<const Syntax*> todo{&syntax};
  for (std::size_t next = 0; next < todo.size(); ++next) {
    for (const Syntax& part : todo[next]->parts) todo.push_back(&part);
    const auto found = evaluator.globals.find(todo[next]->word);
    if (todo[next]->kind != Kind::name || found == evaluator.globals.end()) continue;
    if (found->second.is_given) return true;
    const Syntax* definition = &found->second.statement->value;
    if (std::ranges::count(todo, definition) == 0) todo.push_back(definition);
  }
  return false;
}

void flatten(Evaluator& evaluator, const Syntax& syntax, std::deque<const Syntax*>& items) {
  if (syntax.kind == Kind::conditional) {
    flatten(evaluator, syntax.parts[as_truth(evaluator.evaluate(syntax.parts[1])) ? 0 : 2], items);
  } else if (syntax.kind == Kind::list) {
    for (const Syntax& part : syntax.parts) flatten(evaluator, part, items);
  } else {
    items.push_back(&syntax);
  }
}

/// Works from the front up to an open list, then from the back, and gives that list what is left.
void infer_sizes(Evaluator& evaluator, std::deque<const Syntax*> items, const Offer& offer) {
  const auto is_open_list = [&](const Syntax* item) {
    const auto* parameter = open_parameter(evaluator, *item);
    return parameter && is_list(*parameter->statement);
  };
  Dims sizes = offer.shape;
  while (!items.empty()) {
    const bool from_back = is_open_list(items.front());
    const Syntax* item = from_back ? items.back() : items.front();
    from_back ? items.pop_back() : items.pop_front();
    auto* parameter = open_parameter(evaluator, *item);
    if (is_open_list(item)) {
      if (!items.empty()) throw Error("two lists of sizes cannot both be inferred; give {}", item->word);
      parameter->value = list_of(sizes);
      return;
    }
    const std::size_t count = parameter ? 1 : as_list(evaluator.evaluate(*item)).size();
    if (count > sizes.size())
      throw Error("{} is {}, which has too few axes", offer.label, shape_text(offer.shape));
    if (parameter) parameter->value = index_constant(from_back ? sizes.back() : sizes.front());
    sizes = from_back ? sizes.first(sizes.size() - count) : sizes.subspan(count);
  }
  if (!sizes.empty()) throw Error("{} is {}, which has too many axes", offer.label, shape_text(offer.shape));
}

}  // namespace

void infer_parameters(Evaluator& evaluator, const Syntax& pattern, const Offer& offer) {
  auto* type = open_parameter(evaluator, pattern.parts[0]);
  if (type && !follows_from_arguments(evaluator, pattern.parts[0])) {
    if (!type_of(offer.dtype)) {
      throw Error("{} holds {}, and the types are {}; {}={} converts it", offer.label, name_of(offer.dtype),
                  element_type_names(), pattern.parts[0].word, is_float(offer.dtype) ? "f32" : "i32");
    }
    type->value = *type_of(offer.dtype);
  }
  std::deque<const Syntax*> items;
  for (const Syntax& part : std::span(pattern.parts).subspan(1)) flatten(evaluator, part, items);
  infer_sizes(evaluator, std::move(items), offer);
}

void check_offer(const Evaluator& evaluator, const Syntax& pattern, const Tensor& input, const Offer& offer) {
  if (offer.shape != input.shape) {
    throw Error("{} must be {}, but {} is {}", input.name, shape_text(input.shape), offer.label,
                shape_text(offer.shape));
  }
  if (type_of(offer.dtype) == (input.type == Type::tf32 ? Type::f32 : input.type)) return;
  if (is_float(input.type) ? follows_from_arguments(evaluator, pattern.parts[0]) : !is_float(offer.dtype))
    return;
  throw Error("{} must be {}, but {} holds {}", input.name, name_of(input.type), offer.label,
              name_of(offer.dtype));
}

}  // namespace kprof::gen
