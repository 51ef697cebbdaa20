#pragma once

#include <string_view>
#include <vector>

#include "bench/benchmark.h"
#include "reports/tables/schema.h"

namespace kprof::bench {

const Schema& results_schema();

/// The columns that people get unless they ask for others.
std::string main_columns(bool is_from_trace, const std::vector<Result>& results);

/// The query shows all the rows. The table points into the results and the device.
Table table_of(const std::vector<Result>& results, const gen::DeviceFacts& device, const Query& query);

}  // namespace kprof::bench
