#include <map>

#include "parsers/markers/marker_importer.h"
#include "parsers/sqlite/cupti_tables.h"
#include "parsers/sqlite/profilers.h"

namespace kprof {
namespace {

/// Copies and fills have only a type. They get the names that other formats give them.
const std::map<std::string_view, std::string_view> transfer_names{{"CopyHostToDevice", "Memcpy HtoD"},
                                                                  {"CopyDeviceToHost", "Memcpy DtoH"},
                                                                  {"CopyDeviceToDevice", "Memcpy DtoD"},
                                                                  {"FillBuffer", "Memset"}};

Activity::Kind kind_of(std::string_view type) {
  if (type.starts_with("Copy")) return Activity::Kind::memcpy;
  return type == "FillBuffer" ? Activity::Kind::memset : Activity::Kind::kernel;
}

Geometry geometry_of(const TableRow& row) {
  const auto size = [&](std::string_view column) { return narrowed<std::uint32_t>(row.natural(column), 0); };
  return {.grid = {size("gridX"), size("gridY"), size("gridZ")},
          .block = {size("workgroupX"), size("workgroupY"), size("workgroupZ")}};
}

}  // namespace

bool is_rpd(const Database& database) {
  return database.has_table("rocpd_op") && database.has_table("rocpd_api_ops");
}

Trace read_rpd(const Database& database, const ReadProgress& progress) {
  TraceBuilder builder("rpd");
  Trace& trace = builder.trace();
  trace.vendor = Vendor::amd;
  TableScanner scanner(database, trace.diagnostics, progress);
  const StringTable strings(scanner, "rocpd_string", "id", "string");

  std::map<std::int64_t, GeometryId> geometries;  // by call
  scanner.scan("rocpd_kernelapi", [&](const TableRow& row) {
    geometries[row.natural("api_ptr_id")] = trace.geometries.add(geometry_of(row));
  });
  std::map<std::int64_t, std::int64_t> sizes;  // by call
  scanner.scan("rocpd_copyapi",
               [&](const TableRow& row) { sizes[row.natural("api_ptr_id")] = row.natural("size"); });
  std::map<std::int64_t, std::int64_t> calls;  // by what they launched
  scanner.scan("rocpd_api_ops",
               [&](const TableRow& row) { calls[row.natural("op_id")] = row.natural("api_id"); });

  MarkerImporter markers(builder);
  scanner.scan("rocpd_api", [&](const TableRow& row) {
    const std::string_view name = strings[row.integer("apiName_id")];
    const ThreadId thread = builder.thread({row.natural("pid"), row.natural("tid")});
    if (name == "UserMarker")
      return markers.add_range(strings[row.integer("args_id")], thread, timing_of(row));
    const std::int64_t id = row.natural("id");
    builder.add(
        ApiCall{.correlation = id, .name = builder.name(name), .thread = thread, .geometry = geometries[id]},
        timing_of(row));
  });
  scanner.scan("rocpd_op", [&](const TableRow& row) {
    const std::string_view type = strings[row.integer("opType_id")];
    Activity activity{.correlation = calls.try_emplace(row.natural("id"), absent).first->second,
                      .device = row.natural("gpuId"),
                      .stream = row.natural("queueId"),
                      .kind = kind_of(type)};
    if (activity.is_transfer())
      activity.bytes = sizes.try_emplace(activity.correlation, absent).first->second;
    activity.name = !activity.is_transfer()
                        ? builder.kernel_name(strings[row.integer("description_id")])
                        : builder.name(transfer_names.contains(type) ? transfer_names.at(type) : type);
    builder.add(activity, timing_of(row));
  });
  markers.finish();
  return std::move(builder).finish();
}

}  // namespace kprof
