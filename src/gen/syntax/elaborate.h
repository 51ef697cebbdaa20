#pragma once

#include <optional>

#include "gen/ir/program.h"
#include "gen/syntax/inputs.h"
#include "gen/syntax/parameters.h"

namespace kprof::gen {

/// Turns an op's text into a Program. Parameters take their values from `arguments`, then from the shapes and
/// types of `offers`, which are for the inputs in their order, and last from their defaults. `common` has
/// functions that the op may use or replace. Throws SourceError or UsageError.
Program elaborate(const Source& source, const Source& common, const Assignments& arguments,
                  const std::optional<std::vector<Offer>>& offers);

std::vector<std::string> parameter_names(const Source& source);

}  // namespace kprof::gen
