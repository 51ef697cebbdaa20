#include "reports/views.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr auto views = std::to_array<View>({
    {"op", "each op, with its params and direction", "op,params,direction",
     "op,params,direction,calls,duration_ns,share,tflops,gbytes_per_s,tensor_core,flops,bytes",
     "duration_ns"},
    {"kernel", "each kernel name", "kernel",
     "kernel,op,launches,duration_ns,share,tflops,gbytes_per_s,tensor_core,flops,bytes", "duration_ns"},
    {"family", "each family of ops", "family",
     "family,calls,duration_ns,share,tflops,gbytes_per_s,tensor_core_share,modelled_share,flops,bytes",
     "duration_ns"},
    {"launch", "each kernel, copy and memset, in order of time", "",
     "start_ns,duration_ns,kernel,op,params,flops,bytes,tensor_core,tflops,gbytes_per_s", ""},
});

/// The keys come first.
Columns columns_of(const View& view) {
  Columns columns;
  for (const std::string_view key : split(view.keys, ',')) columns.push_back(find_column(key));
  for (const Column& column : all_columns()) {
    if (view.has(column) && std::ranges::count(columns, &column) == 0) columns.push_back(&column);
  }
  return columns;
}

const Column& column_in(const View& view, std::string_view name) {
  const Column* column = find_column(trim(name));
  if (column && view.has(*column)) return *column;
  if (column) {
    throw UsageError("the column \"{}\" is {} --by launch", name,
                     view.is_grouped() ? "only in" : "in every view but");
  }
  std::vector<std::string_view> names;
  for (const Column* valid : columns_of(view)) names.push_back(valid->heading.name);
  throw UsageError("there is no column \"{}\"; --by {} has {}", name, view.name, fmt::join(names, ", "));
}

}  // namespace

std::span<const View> all_views() { return views; }

const View& find_view(std::string_view name) {
  std::vector<std::string_view> names;
  for (const View& view : views) {
    if (equal_ignoring_case(view.name, name)) return view;
    names.push_back(view.name);
  }
  throw UsageError("there is no view \"{}\"; --by takes {}", name, fmt::join(names, ", "));
}

Columns parse_columns(const View& view, std::string_view names) {
  if (equal_ignoring_case(names, "all")) return columns_of(view);
  Columns columns;
  for (const std::string_view name : split(names, ',')) {
    const Column* column = &column_in(view, name);
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return columns;
}

std::vector<SortKey> parse_order(const View& view, std::string_view keys) {
  std::vector<SortKey> order;
  for (std::string_view key : split(keys, ',')) {
    const bool ascending = consume_suffix(key, ":asc");
    const bool descending = consume_suffix(key, ":desc");
    const Column& column = column_in(view, key);
    order.push_back({&column, descending || (!ascending && is_amount(column.heading.unit))});
  }
  return order;
}

}  // namespace kprof
