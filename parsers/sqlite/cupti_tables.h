#pragma once

#include <utility>

#include "parsers/sqlite/table_scan.h"
#include "parsers/trace_builder.h"

// Nsight Systems and nvprof both store CUPTI's activity records, under much the same column names.

namespace kprof {

template <typename Narrow>
Narrow narrowed(std::int64_t number, Narrow otherwise) {
  return std::in_range<Narrow>(number) ? static_cast<Narrow>(number) : otherwise;
}

Timing timing_of(const TableRow& row);

/// The fields that every kind of GPU record has. The caller adds the process, and the timing.
Activity activity_of(const TableRow& row, Activity::Kind kind, StringId name);

/// Named as the PyTorch profiler names them: "Memcpy HtoD (Pinned -> Device)". The kinds of memory count from
/// `pageable_kind`, which differs between the two tools.
std::string memcpy_name(const TableRow& row, std::int64_t pageable_kind);

Architecture nvidia_architecture(std::int64_t major, std::int64_t minor);

}  // namespace kprof
