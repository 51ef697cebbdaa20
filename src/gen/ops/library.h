#pragma once

#include <span>
#include <string_view>

#include "gen/syntax/elaborate.h"

namespace kprof::gen {

std::span<const Source> built_in_ops();
/// Their names, and the others that they go by.
std::vector<std::string> op_names();

/// A built-in op, or else a user's file. Throws UsageError, with the valid names, or FileError.
Source find_op(std::string_view name);

/// With `vary`, a program takes any number of rows if it can. See with_varying_rows().
enum class Rows : std::uint8_t { fixed, vary };

/// The op for these parameters and, if there are any, this data. See elaborate().
Program instantiate(const Source& op, const Assignments& arguments,
                    const std::optional<std::vector<Offer>>& offers = std::nullopt, Rows rows = Rows::fixed);

}  // namespace kprof::gen
