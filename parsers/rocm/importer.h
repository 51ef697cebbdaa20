#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "parsers/markers/marker_importer.h"
#include "parsers/trace_builder.h"

// rocprofv3 writes the same records as JSON, as CSV and as a database.

namespace kprof {

/// What a kernel dispatch and a memory copy both have.
struct GpuRecord {
  Timing timing;
  std::int64_t correlation = absent;
  std::int64_t stream = absent;
};

struct DispatchRecord : GpuRecord {
  std::int64_t agent = absent;
  std::int64_t queue = absent;
  Geometry geometry;  ///< With the grid in threads.
};

struct CopyRecord : GpuRecord {
  std::int64_t source_agent = absent;
  std::int64_t destination_agent = absent;
  std::int64_t bytes = absent;
};

/// A call of an API, or a roctx range.
struct HostRecord {
  Timing timing;
  std::int64_t correlation = absent;
  Thread thread;
};

/// Looks up one of a record's numbers by its name in the JSON. The other forms differ at most in case.
using FieldLookup = std::function<std::optional<std::int64_t>(std::string_view name)>;

Device device_of_agent(std::int64_t gpu_index, std::string_view product_name, const FieldLookup& field);

/// From the axes of a dispatch's grid and workgroup, and its shared memory.
Geometry geometry_of_dispatch(const std::array<std::optional<std::int64_t>, 7>& sizes);

/// Throws FileError if a file has more processes than the limit.
void check_process_count(std::size_t count);

/// Makes the trace of one process.
class RocprofImporter {
 public:
  explicit RocprofImporter(std::string_view format);
  RocprofImporter(const RocprofImporter&) = delete;
  RocprofImporter& operator=(const RocprofImporter&) = delete;

  /// These come before the records. Without any, an agent's number serves as its device's.
  void add_gpu(std::int64_t agent, const Device& device);

  void add(const DispatchRecord& dispatch, std::string_view kernel);
  /// `operation` is like "MEMORY_COPY_HOST_TO_DEVICE".
  void add(const CopyRecord& copy, std::string_view operation);
  /// `domain` is like "HIP_RUNTIME_API", and `text` is the function or the range's message.
  void add(const HostRecord& record, std::string_view domain, std::string_view text);

  /// `damage` is that of the whole file.
  Trace finish(const Diagnostics& damage) &&;

 private:
  struct HsaCall {
    ThreadId thread;
    Nanoseconds start;
  };

  std::int64_t device_of(std::int64_t agent) const;
  void link_to_hip_calls();
  void choose_streams();

  TraceBuilder builder_;
  MarkerImporter markers_{builder_};
  std::map<std::int64_t, std::int64_t> devices_;  // by agent
  ByLaunch<std::int64_t> queues_;
  std::map<std::int64_t, HsaCall> hsa_calls_;  // by correlation
};

}  // namespace kprof
