#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/overview.h"

namespace kprof {

/// How much of the time has a cost.
std::string coverage_headline(const Coverage& coverage);

/// Why the rest has none, and what would fix that. Each begins with a share, in `coverage_indent` columns.
std::vector<std::string> coverage_details(const Coverage& coverage);
inline constexpr std::size_t coverage_indent = 8;

std::string how_to_supply_peaks(std::string_view device);
/// On peaks and filters, in alphabetical order.
std::set<std::string> notes_on(const Overview& overview);

}  // namespace kprof
