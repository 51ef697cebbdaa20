#include <map>

#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "parsers/sqlite/cupti_tables.h"
#include "parsers/sqlite/profilers.h"

namespace kprof {
namespace {

// CUpti_ActivityFlag, for markers
constexpr std::int64_t marker_instant = 1;
constexpr std::int64_t marker_start = 2;
constexpr std::int64_t marker_end = 4;

/// By CUPTI's callback id: those that launch work or can make the host wait.
using FunctionNames = std::map<std::int64_t, std::string_view>;
const FunctionNames runtime_functions{{13, "cudaLaunch"},
                                      {20, "cudaMalloc"},
                                      {22, "cudaFree"},
                                      {27, "cudaHostAlloc"},
                                      {31, "cudaMemcpy"},
                                      {41, "cudaMemcpyAsync"},
                                      {51, "cudaMemsetAsync"},
                                      {126, "cudaThreadSynchronize"},
                                      {131, "cudaStreamSynchronize"},
                                      {137, "cudaEventSynchronize"},
                                      {147, "cudaStreamWaitEvent"},
                                      {165, "cudaDeviceSynchronize"},
                                      {211, "cudaLaunchKernel"},
                                      {311, "cudaGraphLaunch"},
                                      {312, "cudaGraphLaunch"}};
const FunctionNames driver_functions{{17, "cuCtxSynchronize"},     {121, "cuEventSynchronize"},
                                     {126, "cuStreamSynchronize"}, {307, "cuLaunchKernel"},
                                     {514, "cuGraphLaunch"},       {515, "cuGraphLaunch"}};

std::int64_t little_endian_u32(std::string_view bytes, std::size_t offset) {
  if (bytes.size() < offset + 4) return absent;
  std::int64_t number = 0;
  for (std::size_t i = 4; i-- > 0;) number = number << 8 | static_cast<unsigned char>(bytes[offset + i]);
  return number;
}

class NvprofReader {
 public:
  NvprofReader(const Database& database, const ReadProgress& progress)
      : scanner_(database, builder_.trace().diagnostics, progress) {}

  Trace read(MarkerText marker_text) && {
    builder_.trace().vendor = Vendor::nvidia;
    read_devices();
    read_activities();
    read_api_calls("CUPTI_ACTIVITY_KIND_RUNTIME", runtime_functions);
    read_api_calls("CUPTI_ACTIVITY_KIND_DRIVER", driver_functions);
    read_ranges(marker_text);
    return std::move(builder_).finish();
  }

 private:
  std::string_view name_of(const TableRow& row) const {
    const std::string_view name = strings_[row.integer("name")];
    return name == "-- null --" ? "" : name;
  }

  void read_devices() {
    scanner_.scan("CUPTI_ACTIVITY_KIND_DEVICE", [&](const TableRow& row) {
      builder_.trace().devices.push_back(
          {.id = row.natural("id"),
           .name = valid_utf8(name_of(row)),
           .architecture = nvidia_architecture(row.natural("computeCapabilityMajor"),
                                               row.natural("computeCapabilityMinor")),
           .resources = {.multiprocessors = row.amount("numMultiprocessors"),
                         .clock_hz = row.amount("coreClockRate", 1000),
                         .memory_bytes_per_s = row.amount("globalMemoryBandwidth", 1000),
                         .memory_bytes = row.amount("globalMemorySize"),
                         .max_threads = row.amount("maxWarpsPerMultiprocessor", 32),
                         .max_blocks = row.amount("maxBlocksPerMultiprocessor"),
                         .registers = row.amount("maxRegistersPerMultiprocessor"),
                         .shared_bytes = row.amount("maxSharedMemoryPerMultiprocessor")}});
    });
  }

  void read_activities() {
    using enum Activity::Kind;
    const auto add = [&](const TableRow& row, Activity::Kind kind, std::string_view name) {
      builder_.add(activity_of(row, kind, builder_.kernel_name(name)), timing_of(row));
    };
    for (const std::string_view table : {"CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL",
                                         "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_CDP_KERNEL"}) {
      scanner_.scan(table, [&](const TableRow& row) { add(row, kernel, name_of(row)); });
    }
    for (const std::string_view table : {"CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMCPY2"}) {
      scanner_.scan(table, [&](const TableRow& row) { add(row, memcpy, memcpy_name(row, 1)); });
    }
    scanner_.scan("CUPTI_ACTIVITY_KIND_MEMSET",
                  [&](const TableRow& row) { add(row, memset, "Memset (Device)"); });
  }

  void read_api_calls(std::string_view table, const FunctionNames& functions) {
    scanner_.scan(table, [&](const TableRow& row) {
      // The thread is stored signed here, and unsigned in markers.
      const auto thread = static_cast<std::uint32_t>(row.integer("threadId").value_or(0));
      const auto function = functions.find(row.natural("cbid"));
      const std::string_view name = function == functions.end() ? "" : function->second;
      builder_.add(ApiCall{.correlation = row.natural("correlationId"),
                           .name = builder_.name(name),
                           .thread = builder_.thread({row.natural("processId"), thread})},
                   timing_of(row));
    });
  }

  /// A range is two rows with one id, in either order.
  void read_ranges(MarkerText marker_text) {
    struct Range {
      std::string_view text;
      ThreadId thread{0};
      std::optional<Nanoseconds> start;
      std::optional<Nanoseconds> end;
    };
    MarkerImporter markers(builder_, marker_text);
    std::map<std::int64_t, Range> ranges;
    scanner_.scan("CUPTI_ACTIVITY_KIND_MARKER", [&](const TableRow& row) {
      const std::int64_t flags = row.integer("flags").value_or(0);
      if ((flags & marker_instant) != 0) markers.add_instant(name_of(row));
      if ((flags & marker_end) != 0) ranges[row.natural("id")].end = row.integer("timestamp");
      if ((flags & marker_start) == 0) return;
      Range& range = ranges[row.natural("id")];
      const std::string_view object = row.bytes("objectId");
      range.text = name_of(row);
      range.thread = builder_.thread({little_endian_u32(object, 0), little_endian_u32(object, 4)});
      range.start = row.integer("timestamp");
    });
    for (const auto& [id, range] : ranges) {
      if (range.start && range.end)
        markers.add_range(range.text, range.thread, Timing::between(range.start, range.end));
      if (range.start && !range.end) markers.add_open_range(range.text, range.thread, *range.start);
    }
    markers.finish();
  }

  TraceBuilder builder_{"nvprof"};
  TableScanner scanner_;
  StringTable strings_{scanner_, "StringTable", "_id_"};
};

}  // namespace

bool is_nvprof_export(const Database& database) { return database.has_table("StringTable"); }

Trace read_nvprof(const Database& database, const ReadProgress& progress, MarkerText marker_text) {
  return NvprofReader(database, progress).read(marker_text);
}

}  // namespace kprof
