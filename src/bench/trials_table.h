#pragma once

#include <vector>

#include "bench/tuner.h"
#include "reports/tables/schema.h"

namespace kprof::bench {

struct TrialRow {
  std::string op;
  std::string params;
  std::string schedule;
  Trial trial;
};

const Schema& trials_schema();

/// With all the columns.
Table table_of(std::vector<TrialRow> rows);

}  // namespace kprof::bench
