#pragma once

#include <functional>
#include <vector>

#include "cli/output.h"
#include "load/loader.h"
#include "reports/printers/printers.h"
#include "reports/tables/schema.h"

namespace kprof {

/// `report --by launch`, whose rows no digest has. Each source is let go once its rows are written or kept.
struct LaunchRows {
  Loader& loader;
  const std::vector<Input>& files;
  const Filter& filter;
  const Query& query;
  const Format& format;
  const Screen& screen;
  /// Sees each source.
  std::function<void(const Source&)> inspect;
  /// Completes the table once all is read, given how many rows there are.
  std::function<void(Table&, std::size_t row_count)> complete;

  void print(const Output& output) const;
};

}  // namespace kprof
