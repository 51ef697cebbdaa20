#pragma once

#include <span>

#include "reports/tables/views.h"

namespace kprof {

/// Those of `--memory --by`.
std::span<const View> memory_views();
/// Throws UnknownName.
const View& find_memory_view(std::string_view name);
const View& memory_advice_view();

/// Each column of those views once.
std::vector<const Heading*> memory_headings();

/// A view's rows for the fullest device alone, with the columns that people see.
Table fullest_device_table(std::string_view view, const Digest& digest, std::size_t most_rows);
/// The fullest device's curve: its time, its step, what is reserved, and then each kind.
Table memory_curve(const Digest& digest);

/// For people: without the columns that say nothing, or only name the one device there is.
Table without_idle_columns(Table table);

const Schema& memory_diff_schema();
/// What changed between the peaks of two runs' fullest devices. Throws UsageError for a view without holders.
Table memory_diff_table(const View& view, const Query& query, const Digest& before, const Digest& after);

}  // namespace kprof
