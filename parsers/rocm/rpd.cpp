#include "parsers/rocm/rpd.h"

#include <array>
#include <unordered_map>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "parsers/rocm/names.h"
#include "parsers/sqlite/cupti_tables.h"
#include "trace/grid.h"

namespace kprof {
namespace {

/// The text of a member in the flat JSON that rpd writes for a PyTorch op: {"seq":7,"sizes":[[2,3]]}.
std::string_view member_text(std::string_view json, std::string_view key) {
  const std::string opening = fmt::format(R"("{}":)", key);
  const std::size_t position = json.find(opening);
  if (position == std::string_view::npos || !is_json_within_limits(json)) return {};
  json = trim_front(json.substr(position + opening.size()));
  return json.substr(0, scan_json_value(json).length);
}

Geometry geometry_of(const TableRow& row) {
  const auto size = [&](std::string_view column) { return narrowed<std::uint32_t>(row.natural(column), 0); };
  return {.grid = {size("gridX"), size("gridY"), size("gridZ")},
          .block = {size("workgroupX"), size("workgroupY"), size("workgroupZ")}};
}

template <typename Value>
Value value_or(const std::unordered_map<std::int64_t, Value>& values, std::int64_t id, Value otherwise) {
  const auto found = values.find(id);
  return found == values.end() ? otherwise : found->second;
}

class RpdReader {
 public:
  RpdReader(const Database& database, const ReadProgress& progress)
      : scanner_(database, builder_.trace().diagnostics, progress),
        strings_(scanner_, "rocpd_string", "id", "string"),
        unique_strings_(scanner_, "rocpd_ustring", "id", "string"),
        call_arguments_(database.has_table("rocpd_ustring") ? unique_strings_ : strings_) {}

  Trace read() && {
    builder_.trace().vendor = Vendor::amd;
    read_details();
    scanner_.scan("rocpd_api", [&](const TableRow& row) { add_host_record(row); });
    scanner_.scan("rocpd_op", [&](const TableRow& row) { add_gpu_work(row); });
    markers_.finish();
    Trace trace = std::move(builder_).finish();
    settle_grids(trace);
    return trace;
  }

 private:
  struct Copy {
    std::int64_t bytes = absent;
    std::int64_t kind = absent;  ///< A hipMemcpyKind.
  };
  struct OpFields {
    std::int64_t sequence = absent;
    StringId sizes{};
  };

  void read_details() {
    scanner_.scan("rocpd_kernelapi", [&](const TableRow& row) {
      geometries_[row.natural("api_ptr_id")] = builder_.trace().geometries.add(geometry_of(row));
    });
    scanner_.scan("rocpd_copyapi", [&](const TableRow& row) {
      copies_[row.natural("api_ptr_id")] = {row.natural("size"), row.natural("kind")};
    });
    scanner_.scan("rocpd_api_ops",
                  [&](const TableRow& row) { calls_[row.natural("op_id")] = row.natural("api_id"); });
    // `python -m rocpd.autograd` moves the fields of emit_nvtx's markers here, and leaves only their names.
    scanner_.scan("ext_autogradapi", [&](const TableRow& row) {
      op_fields_[row.natural("api_ptr_id")] = {row.natural("seq"), sizes_.intern(row.bytes("sizes"))};
    });
  }

  /// Schema 3 adds domains. Those of libraries repeat their own functions, and would hide the user's ranges.
  void add_host_record(const TableRow& row) {
    const std::int64_t id = row.natural("id");
    const std::string_view name = strings_[row.integer("apiName_id")];
    const std::string_view domain = strings_[row.integer("domain_id")];
    const std::string_view arguments = call_arguments_[row.integer("args_id")];
    const ThreadId thread = builder_.thread({row.natural("pid"), row.natural("tid")});
    const Timing timing = timing_of(row);
    const auto add_op = [&](std::string_view op, std::int64_t sequence, std::string_view sizes) {
      markers_.add(Marker{.form = Marker::Form::emit_nvtx,
                          .name = std::string(op),
                          .sequence = std::max<std::int64_t>(sequence, absent),
                          .argument_text = sizes},
                   thread, timing);
    };
    if (const auto fields = op_fields_.find(id); fields != op_fields_.end()) {
      add_op(arguments, fields->second.sequence, sizes_[fields->second.sizes]);
    } else if (name == "UserMarker") {
      markers_.add_range(arguments, thread, timing);
    } else if (domain == "torch") {
      add_op(name, parse_number<std::int64_t>(member_text(arguments, "seq")).value_or(absent),
             member_text(arguments, "sizes"));
    } else if (domain.empty() || domain == "hip" || domain == "cuda" || domain == "rpd_tracer") {
      builder_.add(ApiCall{.correlation = id,
                           .name = builder_.name(name),
                           .thread = thread,
                           .geometry = value_or(geometries_, id, GeometryId())},
                   timing);
    }
  }

  void add_gpu_work(const TableRow& row) {
    const std::string_view type = strings_[row.integer("opType_id")];
    const std::string_view description = strings_[row.integer("description_id")];
    if (type == "Barrier" || type == "Marker") return;  // a queue waits, and does no work
    Activity activity{.correlation = value_or<std::int64_t>(calls_, row.natural("id"), absent),
                      .device = row.natural("gpuId"),
                      .stream = row.natural("queueId")};
    const Copy copy = value_or(copies_, activity.correlation, Copy());
    if (type == "FillBuffer" || (type == "Memcpy" && description == "Fill")) {
      activity.kind = Activity::Kind::memset;
      activity.name = builder_.name("Memset");
    } else if (type == "Memcpy" || type.starts_with("Copy") || type.starts_with("MEMORY_COPY")) {
      activity.kind = Activity::Kind::memcpy;
      activity.name = builder_.name(copy_name(type == "Memcpy" ? direction_of(copy) : type));
    } else {
      const std::string_view name = without_descriptor_suffix(description);
      has_descriptors_ |= name != description;
      activity.name = builder_.kernel_name(name);
    }
    if (activity.is_transfer()) activity.bytes = copy.bytes;
    builder_.add(activity, timing_of(row));
  }

  static std::string_view direction_of(Copy copy) {
    constexpr std::array directions{"HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"};
    return copy.kind != absent && copy.kind < std::ssize(directions) ? directions[copy.kind] : "";
  }

  /// A tracer that is built on rocprofiler-sdk names kernels by their descriptors. It gives every grid in
  /// threads, and a graph's launch the grid of just one of its kernels.
  void settle_grids(Trace& trace) const {
    for (ApiCall& call : trace.api_calls) {
      if (call.launches_graph()) call.geometry = absent;
      if (has_descriptors_ && call.geometry != absent && call.kind != ApiCall::Kind::launch_by_threads)
        count_grid_in_blocks(trace.geometries[call.geometry]);
    }
  }

  TraceBuilder builder_{"rpd"};
  MarkerImporter markers_{builder_};
  TableScanner scanner_;
  StringTable strings_;
  StringTable unique_strings_;
  const StringTable& call_arguments_;
  StringPool sizes_;
  std::unordered_map<std::int64_t, GeometryId> geometries_;  // by call
  std::unordered_map<std::int64_t, Copy> copies_;            // by call
  std::unordered_map<std::int64_t, OpFields> op_fields_;     // by call
  std::unordered_map<std::int64_t, std::int64_t> calls_;     // by what they launched
  bool has_descriptors_ = false;
};

}  // namespace

bool is_rpd(const Database& database) {
  return database.has_table("rocpd_op") && database.has_table("rocpd_api_ops");
}

Trace read_rpd(const Database& database, const ReadProgress& progress) {
  return RpdReader(database, progress).read();
}

}  // namespace kprof
