#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/digest.h"
#include "reports/printers/printers.h"

// The one screen that `kprof report` prints when nothing else is asked for.

namespace kprof {

// The groupings behind its two tables.
inline constexpr std::string_view steady_families = "steady_families";
inline constexpr std::string_view steady_ops = "steady_ops";

Needs summary_needs();
void print_summary(const Digest& digest, const Screen& screen, std::ostream& out);

// Its parts, for the HTML report.

std::string summary_title(const Digest& digest);
/// The totals, where the wall time goes, and the straggler if there is one.
std::vector<std::string> summary_lines(const Digest& digest);
/// What may keep the figures from meaning what they seem to.
std::vector<std::string> summary_notes(const Digest& digest);
/// The ops that take the most time in the steady steps. One without a name of its own goes by its kernel's.
Table longest_ops(const Digest& digest, std::string_view columns, std::size_t count);

}  // namespace kprof
