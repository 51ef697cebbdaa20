#pragma once

#include "bench/benchmark.h"
#include "reports/table.h"

namespace kprof::bench {

std::vector<const Heading*> all_headings();

/// `names` are separated by commas, or "all". Throws UsageError, with the valid names.
std::vector<const Heading*> find_headings(std::string_view names);

/// The columns that people get unless they ask for others.
std::string_view main_columns(bool is_from_trace);

/// The table points into its arguments.
Table table_of(const std::vector<Result>& results, const gen::DeviceFacts& device,
               const std::vector<const Heading*>& headings);

}  // namespace kprof::bench
