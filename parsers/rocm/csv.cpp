#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/input/csv_table.h"
#include "parsers/input/input_stream.h"
#include "parsers/rocm/importer.h"
#include "parsers/rocm/rocprof.h"
#include "parsers/rocm/run_files.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using Column = CsvTable::Column;
template <std::size_t Count>
using Keys = std::array<std::string_view, Count>;

constexpr Keys<3> kernel_keys{"Kernel_Name", "Start_Timestamp", "End_Timestamp"};
constexpr Keys<2> queue_keys{"Agent_Id", "Queue_Id"};  // of a kernel trace that may lack one of those
constexpr Keys<2> counter_keys{"Kernel_Name", "Counter_Name"};
constexpr Keys<2> agent_keys{"Node_Id", "Agent_Type"};
constexpr Keys<4> host_keys{"Domain", "Function", "Start_Timestamp", "End_Timestamp"};
constexpr Keys<3> copy_keys{"Direction", "Start_Timestamp", "End_Timestamp"};
constexpr Keys<3> statistics_keys{"Name", "Calls", "TotalDurationNs"};

bool is_kernel_table(std::string_view head) {
  return (CsvTable::has_header(head, kernel_keys) || CsvTable::has_header(head, queue_keys)) &&
         !CsvTable::has_header(head, counter_keys);
}

bool is_other_table(std::string_view head) {
  const std::array<CsvTable::Names, 5> tables{counter_keys, agent_keys, host_keys, copy_keys,
                                              statistics_keys};
  return std::ranges::any_of(tables, [&](CsvTable::Names keys) { return CsvTable::has_header(head, keys); });
}

std::int64_t natural(CsvTable& table, Column column) {
  return std::max<std::int64_t>(table.integer(column).value_or(absent), absent);
}

/// The columns that all tables of records share.
struct CommonColumns {
  CsvTable& table;
  Column start = table.column("Start_Timestamp");
  Column end = table.column("End_Timestamp");
  Column correlation = table.column("Correlation_Id");
  Column stream = table.column("Stream_Id");
  Column guid = table.column("Guid");  ///< Of the process, in what `rocpd convert` writes.

  GpuRecord record() const {
    return {Timing::between(table.integer(start), table.integer(end)), natural(table, correlation),
            natural(table, stream)};
  }
};

struct Process {
  RocprofImporter importer{"rocprofv3 CSV"};
  std::vector<std::int64_t> gpu_agents;

  /// A cell is "4" or "Agent 4", or "GPU 2" under `--agent-index type-relative`.
  std::int64_t agent_in(CsvTable& table, Column column) const {
    std::string_view text = table.text(column);
    const bool counts_gpus = consume_prefix(text, "GPU ");
    if (!counts_gpus && !consume_prefix(text, "Agent ")) return natural(table, column);
    const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(text);
    if (!number) return absent;
    return counts_gpus && *number < gpu_agents.size() ? gpu_agents[*number] : *number;
  }
};

class RunReader {
 public:
  explicit RunReader(const fs::path& path) : path_(path) {}

  std::vector<Trace> read(ByteSource& source) && {
    CsvTable kernels(source, kernel_keys, damage_);
    read_beside("agent_info", agent_keys, [&](CsvTable& table) { read_agents(table); });
    read_kernels(kernels);
    for (const std::string_view name :
         {"hip_api_trace", "hsa_api_trace", "marker_api_trace", "regions_trace"}) {
      if (!is_left_over(name)) read_beside(name, host_keys, [&](CsvTable& table) { read_host(table); });
    }
    read_beside("memory_copy_trace", copy_keys, [&](CsvTable& table) { read_copies(table); });

    if (processes_.empty()) process("");
    std::vector<Trace> traces;
    traces.reserve(processes_.size());
    for (auto& [guid, each] : processes_) traces.push_back(std::move(each.importer).finish(damage_));
    return traces;
  }

 private:
  Process& process(std::string_view guid) {
    if (const auto known = processes_.find(guid); known != processes_.end()) return known->second;
    check_process_count(processes_.size() + 1);
    return processes_[std::string(guid)];
  }

  /// Does nothing if there is no such file, or it is empty.
  void read_beside(std::string_view name, CsvTable::Names keys, const std::function<void(CsvTable&)>& use) {
    const std::optional<fs::path> path = table_beside(path_, name);
    std::error_code missing;
    if (!path || !fs::is_regular_file(*path, missing) || fs::is_empty(*path, missing)) return;
    try {
      InputStream input = open_input(*path);
      CsvTable table(input, keys, damage_);
      use(table);
    } catch (const FileError& error) {
      throw FileError("in {}, which belongs to it: {}", path->filename().string(), error.what());
    }
  }

  /// A run with the same prefix overwrites only the tables that it traces. Ids count from 1 in each run, so
  /// old calls would seem to launch the new kernels.
  bool is_left_over(std::string_view name) {
    constexpr Nanoseconds margin = 500'000'000;
    if (first_kernel_ == max_time) return false;
    bool is_earlier = false;
    read_beside(name, host_keys, [&](CsvTable& table) {
      const Column end = table.column("End_Timestamp");
      while (table.next_row()) {
        is_earlier = table.integer(end).value_or(0) < first_kernel_ - margin;
        if (!is_earlier) break;
      }
    });
    if (is_earlier) {
      damage_.note(Anomaly::skipped_file,
                   fmt::format("only the {}.csv beside it, which ends before the kernels begin", name));
    }
    return is_earlier;
  }

  /// Such as a row of totals that someone added.
  void note_stray_row(const CsvTable& table) {
    damage_.note(Anomaly::damaged_text, fmt::format("line {} is no record", table.line()));
  }

  void read_agents(CsvTable& table) {
    const Column guid = table.column("Guid");
    const Column type = table.column("Agent_Type");
    const Column name = table.column("Product_Name");
    const Column logical_node = table.column("Logical_Node_Id");
    const Column node = table.has(logical_node) ? logical_node : table.column("Node_Id");
    std::map<std::string_view, Column> columns;
    const auto field = [&](std::string_view key) {
      return table.integer(cached(columns, key, [&] { return table.column(key); }));
    };
    while (table.next_row()) {
      if (table.text(type) != "GPU") continue;
      auto& [importer, agents] = process(table.text(guid));
      importer.add_gpu(natural(table, node), device_of_agent(std::ssize(agents), table.text(name), field));
      agents.push_back(natural(table, node));
    }
  }

  void read_kernels(CsvTable& table) {
    const CommonColumns common{table};
    const Column kind = table.column("Kind");
    const Column name = table.column("Kernel_Name");
    const Column agent = table.column("Agent_Id");
    const Column queue = table.column("Queue_Id");
    const std::array size_columns{table.column("Grid_Size_X"),       table.column("Grid_Size_Y"),
                                  table.column("Grid_Size_Z"),       table.column("Workgroup_Size_X"),
                                  table.column("Workgroup_Size_Y"),  table.column("Workgroup_Size_Z"),
                                  table.column("Group_Segment_Size")};
    std::array<std::optional<std::int64_t>, size_columns.size()> sizes;
    while (table.next_row()) {
      if (table.text(name).empty() && table.text(kind) != "KERNEL_DISPATCH") {
        note_stray_row(table);
        continue;
      }
      std::ranges::transform(size_columns, sizes.begin(), [&](Column size) { return table.integer(size); });
      Process& own = process(table.text(common.guid));
      const DispatchRecord dispatch{common.record(), own.agent_in(table, agent), natural(table, queue),
                                    geometry_of_dispatch(sizes)};
      if (dispatch.timing.start > 0) first_kernel_ = std::min(first_kernel_, *dispatch.timing.start);
      own.importer.add(dispatch, table.text(name));
    }
  }

  void read_host(CsvTable& table) {
    const CommonColumns common{table};
    const Column domain = table.column("Domain");
    const Column function = table.column("Function");
    const Column pid = table.column("Process_Id");
    const Column thread = table.column("Thread_Id");
    while (table.next_row()) {
      const GpuRecord shared = common.record();
      const HostRecord record{
          shared.timing, shared.correlation, {natural(table, pid), natural(table, thread)}};
      process(table.text(common.guid)).importer.add(record, table.text(domain), table.text(function));
    }
  }

  void read_copies(CsvTable& table) {
    const CommonColumns common{table};
    const Column direction = table.column("Direction");
    const Column source = table.column("Source_Agent_Id");
    const Column destination = table.column("Destination_Agent_Id");
    while (table.next_row()) {
      if (table.text(direction).empty()) {
        note_stray_row(table);
        continue;
      }
      Process& own = process(table.text(common.guid));
      own.importer.add(
          CopyRecord{common.record(), own.agent_in(table, source), own.agent_in(table, destination)},
          table.text(direction));
    }
  }

  const fs::path& path_;
  Diagnostics damage_;
  std::map<std::string, Process, std::less<>> processes_;  // by GUID
  Nanoseconds first_kernel_ = max_time;
};

}  // namespace

bool is_rocprof_csv(std::string_view head) { return is_kernel_table(head) || is_other_table(head); }

std::vector<Trace> read_rocprof_csv(ByteSource& source, std::string_view head, const fs::path& path) {
  if (!is_kernel_table(head)) {
    throw FileError(
        "it is a table of rocprofv3, but not that of the kernels' launches; name the run's folder or its "
        "kernel_trace.csv, which `rocprofv3 --kernel-trace` writes");
  }
  return RunReader(path).read(source);
}

}  // namespace kprof
