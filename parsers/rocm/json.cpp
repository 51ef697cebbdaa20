#include <deque>
#include <unordered_map>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/rocm/agent_json.h"
#include "parsers/rocm/rocprof.h"

namespace kprof {
namespace {

constexpr std::string_view root_key = "rocprofiler-sdk-tool";

using Member = simdjson::simdjson_result<JsonValue>;

std::int64_t natural(Member value) {
  return std::max<std::int64_t>(json_integer(value).value_or(absent), absent);
}

std::int64_t handle(Member value) { return natural(value["handle"]); }

GpuRecord gpu_record_of(JsonValue record) {
  return {Timing::between(json_integer(record["start_timestamp"]), json_integer(record["end_timestamp"])),
          natural(record["correlation_id"]["internal"]), handle(record["stream_id"])};
}

/// Positions in the lists of names under "strings".
struct Operation {
  std::int64_t kind;
  std::int64_t number;

  explicit Operation(JsonValue record)
      : kind(natural(record["kind"])), number(natural(record["operation"])) {}
};

/// Records refer to names that may come after them, so they wait until the whole process has been read.
class Process {
 public:
  void read(JsonStream& json) {
    json.members([&](std::string_view key) {
      if (key == "metadata") read_pid(json);
      if (key == "agents") json.values([&](JsonValue agent) { add_agent(agent); });
      if (key == "kernel_symbols") json.values([&](JsonValue symbol) { add_symbol(symbol); });
      if (key == "strings") json.members([&](std::string_view list) { read_strings(json, list); });
      if (key == "buffer_records") json.members([&](std::string_view list) { read_records(json, list); });
    });
  }

  Trace finish(const Diagnostics& damage) && {
    drain(dispatches_, [&](const DispatchRecord& dispatch, std::int64_t kernel) {
      importer_.add(dispatch, texts_[kernel_names_[kernel]]);
    });
    drain(copies_, [&](const CopyRecord& copy, Operation what) { importer_.add(copy, name_of(what)); });
    drain(host_records_, [&](HostRecord record, Operation what) {
      record.thread.process = pid_;
      const std::string_view domain = domain_of(what);
      importer_.add(record, domain,
                    domain.starts_with("MARKER") ? texts_[messages_[record.correlation]] : name_of(what));
    });
    return std::move(importer_).finish(damage);
  }

 private:
  struct Domain {
    StringId name;
    std::vector<StringId> operations;
  };

  /// Frees the list while the trace grows.
  static void drain(auto& records, auto use) {
    for (; !records.empty(); records.pop_front()) std::apply(use, records.front());
  }

  /// The rest of the metadata names the host, the command and its folders.
  void read_pid(JsonStream& json) {
    json.members([&](std::string_view key) {
      if (key != "pid") return;
      if (std::optional<JsonValue> pid = json.value()) pid_ = natural(*std::move(pid));
    });
  }

  void add_agent(JsonValue agent) {
    const std::int64_t gpu_index = natural(agent["gpu_index"]);
    const std::int64_t id = handle(agent["id"]);
    importer_.add_gpu(id, device_of_agent(gpu_index, json_string(agent["product_name"]), JsonValue(agent)));
  }

  void add_symbol(JsonValue symbol) {
    const std::string_view name = json_string(symbol["formatted_kernel_name"]);
    kernel_names_[natural(symbol["kernel_id"])] =
        texts_.intern(name.empty() ? json_string(symbol["kernel_name"]) : name);
  }

  void read_strings(JsonStream& json, std::string_view list) {
    if (list == "buffer_records") json.values([&](JsonValue domain) { add_domain(domain); });
    if (list != "marker_api") return;
    json.values([&](JsonValue message) {
      messages_[natural(message["key"])] = texts_.intern(json_string(message["value"]));
    });
  }

  void add_domain(JsonValue names) {
    Domain& domain = domains_.emplace_back(texts_.intern(json_string(names["kind"])));
    if (simdjson::dom::array operations; names["operations"].get(operations) == simdjson::SUCCESS) {
      for (const JsonValue name : operations)
        domain.operations.push_back(texts_.intern(json_string(JsonValue(name))));
    }
  }

  void read_records(JsonStream& json, std::string_view list) {
    if (list == "kernel_dispatch") json.values([&](JsonValue record) { add_dispatch(record); });
    if (list == "memory_copy") json.values([&](JsonValue record) { add_copy(record); });
    if (list == "hip_api" || list == "hsa_api" || list == "marker_api")
      json.values([&](JsonValue record) { add_host_record(record); });
  }

  void add_dispatch(JsonValue record) {
    const Member info = record["dispatch_info"];
    const Member grid = info["grid_size"];
    const Member block = info["workgroup_size"];
    const Geometry geometry = geometry_of_dispatch(
        {json_integer(grid["x"]), json_integer(grid["y"]), json_integer(grid["z"]), json_integer(block["x"]),
         json_integer(block["y"]), json_integer(block["z"]), json_integer(info["group_segment_size"])});
    dispatches_.emplace_back(
        DispatchRecord{gpu_record_of(record), handle(info["agent_id"]), handle(info["queue_id"]), geometry},
        natural(info["kernel_id"]));
  }

  void add_copy(JsonValue record) {
    copies_.emplace_back(CopyRecord{gpu_record_of(record), handle(record["src_agent_id"]),
                                    handle(record["dst_agent_id"]), natural(record["bytes"])},
                         Operation(record));
  }

  void add_host_record(JsonValue record) {
    const GpuRecord common = gpu_record_of(record);
    host_records_.emplace_back(
        HostRecord{common.timing, common.correlation, {.id = natural(record["thread_id"])}},
        Operation(record));
  }

  const Domain* find(Operation operation) const {
    return operation.kind != absent && operation.kind < std::ssize(domains_) ? &domains_[operation.kind]
                                                                             : nullptr;
  }

  std::string_view domain_of(Operation operation) const {
    const Domain* domain = find(operation);
    return domain ? texts_[domain->name] : "";
  }

  std::string_view name_of(Operation operation) const {
    const Domain* domain = find(operation);
    if (!domain || operation.number == absent || operation.number >= std::ssize(domain->operations))
      return {};
    return texts_[domain->operations[operation.number]];
  }

  RocprofImporter importer_{"rocprofv3 JSON"};
  std::int64_t pid_ = absent;
  StringPool texts_;
  std::vector<Domain> domains_;
  std::unordered_map<std::int64_t, StringId> kernel_names_;  // by kernel id
  std::unordered_map<std::int64_t, StringId> messages_;      // by correlation
  std::deque<std::pair<DispatchRecord, std::int64_t>> dispatches_;
  std::deque<std::pair<CopyRecord, Operation>> copies_;
  std::deque<std::pair<HostRecord, Operation>> host_records_;
};

}  // namespace

bool is_rocprof_json(std::string_view head) {
  return consume_prefix(head, "{") && leading_key(head) == root_key;
}

std::vector<Trace> read_rocprof_json(ByteSource& source) {
  Diagnostics damage;
  JsonStream json(source, damage);
  std::deque<Process> processes;
  const auto read_process = [&] {
    check_process_count(processes.size() + 1);
    processes.emplace_back().read(json);
  };
  json.document([&] {
    json.members([&](std::string_view key) {
      if (key == root_key) json.items(read_process);
    });
  });
  if (processes.empty()) processes.emplace_back();
  std::vector<Trace> traces;
  for (; !processes.empty(); processes.pop_front())
    traces.push_back(std::move(processes.front()).finish(damage));
  return traces;
}

}  // namespace kprof
