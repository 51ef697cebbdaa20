#pragma once

#include <string>
#include <string_view>

#include "ops/estimate.h"

namespace kprof {

/// Arguments in a short notation, separated by spaces:
///
///     f16[2,3]   ?[2,3]   f32[4,4]/[0,1]   {?[2];?[3]}   7   0.5   [1,1]   'same'   None   ?   dim=1
///
/// These are a tensor, one without a type, one with strides, a list of tensors, three kinds of number, a
/// string, None, an unrecorded value and a keyword argument. A leading "py" marks a call as written in
/// Python.
Arguments arguments_from(std::string_view notation);

/// The same notation, back again.
std::string notation_of(const Arguments& arguments);

/// Throws std::runtime_error, with the reason, if the call has no cost.
Cost cost_of(std::string_view op, std::string_view notation, const Surroundings& surroundings = {});

/// Throws if it has one.
NoCost no_cost_of(std::string_view op, std::string_view notation);

}  // namespace kprof
