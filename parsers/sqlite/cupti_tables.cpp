#include "parsers/sqlite/cupti_tables.h"

#include "core/transfer_name.h"

namespace kprof {
namespace {

Geometry geometry_of(const TableRow& row) {
  const auto size = [&](std::string_view column) { return narrowed<std::uint32_t>(row.natural(column), 0); };
  const std::int64_t shared = std::int64_t{size("staticSharedMemory")} + size("dynamicSharedMemory");
  return {
      .grid = {size("gridX"), size("gridY"), size("gridZ")},
      .block = {size("blockX"), size("blockY"), size("blockZ")},
      .registers = narrowed<std::int32_t>(row.natural("registersPerThread"), absent),
      .shared_bytes = row.integer("staticSharedMemory") ? narrowed<std::int32_t>(shared, absent) : absent};
}

}  // namespace

Timing timing_of(const TableRow& row) { return Timing::between(row.integer("start"), row.integer("end")); }

Activity activity_of(const TableRow& row, Activity::Kind kind, StringId name) {
  return {.correlation = row.natural("correlationId"),
          .device = row.natural("deviceId"),
          .stream = row.natural("streamId"),
          .bytes = row.natural("bytes"),
          .graph = row.natural("graphId") > 0 ? row.natural("graphId") : absent,
          .graph_node = row.natural("graphNodeId") > 0 ? row.natural("graphNodeId") : absent,
          .geometry = kind == Activity::Kind::kernel ? geometry_of(row) : Geometry(),
          .name = name,
          .kind = kind,
          .in_graph = row.natural("graphNodeId") > 0 || row.natural("graphId") > 0};
}

std::string memcpy_name(const TableRow& row, std::int64_t pageable_kind) {
  return memcpy_name(row.natural("copyKind"), row.natural("srcKind") - pageable_kind,
                     row.natural("dstKind") - pageable_kind);
}

Architecture nvidia_architecture(std::int64_t major, std::int64_t minor) {
  return {Vendor::nvidia, narrowed<std::uint8_t>(major, 0), narrowed<std::uint8_t>(minor, 0)};
}

}  // namespace kprof
