#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ops/operands.h"

namespace kprof {

/// Integer arithmetic over a call's arguments: "2 * x[0] * numel(w)". Like a cost model, it gives up on a
/// call by throwing CannotModel.
using Formula = std::function<Count(Operands&)>;

/// `text` is in lower case, and may use the names in `arguments`. Throws Error, saying what is wrong.
Formula parse_formula(std::string_view text, const std::vector<std::string_view>& arguments);

}  // namespace kprof
