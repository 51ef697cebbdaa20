#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "parsers/sqlite/cupti_tables.h"
#include "parsers/sqlite/profilers.h"

namespace kprof {
namespace {

// A global id packs the machine, the process and the thread: [ machine:16 | process:24 | thread:24 ].
constexpr std::int64_t id_mask = (1 << 24) - 1;

std::int64_t process_of(std::int64_t id) { return id == absent ? absent : (id >> 24) & id_mask; }

// NVTX_EVENTS.eventType
constexpr std::int64_t nvtx_mark = 34;
constexpr std::int64_t nvtx_push_pop_range = 59;
constexpr std::int64_t nvtx_start_end_range = 60;
constexpr std::int64_t nvtx_domain_create = 75;

class NsysReader {
 public:
  NsysReader(const Database& database, const ReadProgress& progress)
      : scanner_(database, builder_.trace().diagnostics, progress) {}

  Trace read(MarkerText marker_text) && {
    builder_.trace().vendor = Vendor::nvidia;
    scanner_.scan("TARGET_INFO_SESSION_START_TIME", [&](const TableRow& row) {
      builder_.trace().epoch = row.integer("utcEpochNs").value_or(0);
    });
    read_devices();
    read_activities();
    read_api_calls();
    read_dependencies();
    read_ranges(marker_text);
    return std::move(builder_).finish();
  }

 private:
  ThreadId thread_of(const TableRow& row) {
    const std::int64_t id = row.natural("globalTid");
    return builder_.thread({process_of(id), id & id_mask});
  }

  /// Kernels give the CUDA ordinal within their process, which need not be the GPU's id in the file.
  void read_devices() {
    std::vector<Device>& devices = builder_.trace().devices;
    std::map<std::int64_t, Device> gpus;
    scanner_.scan("TARGET_INFO_GPU", [&](const TableRow& row) {
      if (row.natural("computeMajor") <= 0) return;  // another vendor's integrated GPU
      gpus[row.natural("id")] = {
          .id = row.integer("cuDevice").value_or(row.natural("id")),
          .name = valid_utf8(row.bytes("name")),
          .architecture = nvidia_architecture(row.natural("computeMajor"), row.natural("computeMinor")),
          .resources = {.multiprocessors = row.amount("smCount"),
                        .clock_hz = row.amount("clockRate"),
                        .memory_bytes_per_s = row.amount("memoryBandwidth"),
                        .memory_bytes = row.amount("totalMemory"),
                        .max_threads = row.amount("maxWarpsPerSm", 32),
                        .max_blocks = row.amount("maxBlocksPerSm"),
                        .registers = row.amount("maxRegistersPerSm"),
                        .shared_bytes = row.amount("maxShmemPerSm")}};
    });
    for (const std::string_view table : {"TARGET_INFO_CUDA_DEVICE", "TARGET_INFO_CUDA_GPU"}) {
      scanner_.scan(table, [&](const TableRow& row) {
        const auto gpu = gpus.find(row.natural("gpuId"));
        if (gpu == gpus.end()) return;
        devices.push_back({row.natural("cudaId"), row.natural("pid"), gpu->second.name,
                           gpu->second.architecture, gpu->second.resources});
      });
    }
    for (const auto& [id, gpu] : gpus) devices.push_back(gpu);
  }

  template <typename NameOf>
  void read_activities(std::string_view table, Activity::Kind kind, NameOf name_of) {
    scanner_.scan(table, [&](const TableRow& row) {
      Activity activity = activity_of(row, kind, builder_.kernel_name(name_of(row)));
      activity.process = process_of(row.natural("globalPid"));
      builder_.add(activity, timing_of(row));
    });
  }

  void read_activities() {
    using enum Activity::Kind;
    read_activities("CUPTI_ACTIVITY_KIND_KERNEL", kernel, [&](const TableRow& row) {
      for (const std::string_view column : {"demangledName", "mangledName", "shortName"}) {
        if (const std::string_view name = strings_[row.integer(column)]; !name.empty()) return name;
      }
      return std::string_view();
    });
    read_activities("CUPTI_ACTIVITY_KIND_MEMCPY", memcpy,
                    [](const TableRow& row) { return memcpy_name(row, 0); });
    read_activities("CUPTI_ACTIVITY_KIND_MEMSET", memset, [](const TableRow&) { return "Memset (Device)"; });
    read_activities("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", graph,
                    [](const TableRow& row) { return fmt::format("Graph {}", row.natural("graphId")); });
  }

  void read_api_calls() {
    scanner_.scan("CUPTI_ACTIVITY_KIND_RUNTIME", [&](const TableRow& row) {
      std::string_view name = strings_[row.integer("nameId")];
      name = name.substr(0, name.find("_v"));  // cudaMemcpy_v3020
      const ApiCall call{
          .correlation = row.natural("correlationId"), .name = builder_.name(name), .thread = thread_of(row)};
      builder_.add(call, timing_of(row));
    });
  }

  /// Older exports have no `eventSyncId`, which names one use of an event. There a wait is for the latest.
  void read_dependencies() {
    const auto use_of_event = [](const TableRow& row) {
      return std::array{process_of(row.natural("globalPid")), row.natural("eventId"),
                        row.natural("eventSyncId"), row.natural("correlationId")};
    };
    std::map<std::array<std::int64_t, 4>, std::int64_t> streams_of_records;
    scanner_.scan("CUPTI_ACTIVITY_KIND_CUDA_EVENT", [&](const TableRow& row) {
      streams_of_records[use_of_event(row)] = row.natural("streamId");
    });
    constexpr std::int64_t no_stream = UINT32_MAX;
    std::vector<Dependency>& dependencies = builder_.trace().dependencies;
    scanner_.scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", [&](const TableRow& row) {
      const auto wait = use_of_event(row);
      const std::int64_t stream = row.natural("streamId");
      Dependency& dependency =
          dependencies.emplace_back(wait.back(), wait.front(), stream == no_stream ? absent : stream);
      auto record = streams_of_records.lower_bound(wait);
      if (record == streams_of_records.begin()) return;
      const auto& [use, record_stream] = *--record;
      if (std::equal(use.begin(), use.end() - 1, wait.begin()))
        std::tie(dependency.record, dependency.record_stream) = std::pair(use.back(), record_stream);
    });
    scanner_.scan("CUPTI_ACTIVITY_KIND_OVERHEAD", [&](const TableRow& row) {
      if (strings_[row.integer("nameId")] != "Command Buffer Full") return;
      dependencies.push_back({.correlation = row.natural("correlationId"),
                              .process = process_of(row.natural("globalTid")),
                              .found_queue_full = true});
    });
  }

  void read_ranges(MarkerText marker_text) {
    MarkerImporter markers(builder_, marker_text);
    std::set<std::pair<std::int64_t, std::int64_t>> library_domains;
    scanner_.scan("NVTX_EVENTS", [&](const TableRow& row) {
      std::string_view text = row.bytes("text");
      if (text.empty()) text = strings_[row.integer("textId")];
      const std::pair domain(process_of(row.natural("globalTid")), row.natural("domainId"));
      const std::int64_t type = row.integer("eventType").value_or(nvtx_push_pop_range);
      if (type == nvtx_domain_create && is_vendor_library(text)) library_domains.insert(domain);
      if (type == nvtx_mark) markers.add_instant(text);
      if ((type != nvtx_push_pop_range && type != nvtx_start_end_range) || library_domains.contains(domain))
        return;
      if (const auto start = row.integer("start"); start && !row.integer("end")) {
        markers.add_open_range(text, thread_of(row), *start);
      } else {
        markers.add_range(text, thread_of(row), timing_of(row));
      }
    });
    markers.finish();
  }

  TraceBuilder builder_{"Nsight Systems"};
  TableScanner scanner_;
  StringTable strings_{scanner_, "StringIds", "id"};
};

}  // namespace

bool is_nsys_export(const Database& database) { return database.has_table("StringIds"); }

Trace read_nsys(const Database& database, const ReadProgress& progress, MarkerText marker_text) {
  return NsysReader(database, progress).read(marker_text);
}

}  // namespace kprof
