#pragma once

#include "core/dtype.h"
#include "gen/syntax/evaluator.h"

namespace kprof::gen {

/// Data that a user has for an input.
struct Offer {
  std::string label;
  Shape shape;
  Dtype dtype = Dtype::unknown;
};

/// Gives the open parameters in an input's `type[sizes]` the values that fit `offer`. Throws Error.
void infer_parameters(Evaluator& evaluator, const Syntax& pattern, const Offer& offer);

/// Throws Error unless `offer` can be used for `input`. Floats are rounded only to a type that the user
/// chose.
void check_offer(const Evaluator& evaluator, const Syntax& pattern, const Tensor& input, const Offer& offer);

}  // namespace kprof::gen
