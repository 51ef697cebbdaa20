#include "parsers/ncu/reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/input/csv_table.h"
#include "parsers/ncu/metrics.h"
#include "parsers/ncu/range_stacks.h"

namespace kprof {
namespace {

using Column = CsvTable::Column;
using ncu::Metric;

constexpr std::array<std::string_view, 2> key_columns{"ID", "Kernel Name"};
/// A GPU has a few hundred of those that kprof reads, counting all their spellings.
constexpr std::size_t most_metrics = 1000;

/// "(256, 1, 1)"
Geometry::Extent extent_of(std::string_view text) {
  if (!consume_prefix(text, "(") || !consume_suffix(text, ")")) return {};
  const std::vector<std::string_view> sizes = split(text, ',');
  Geometry::Extent extent{};
  if (sizes.size() != extent.size()) return {};
  std::ranges::transform(sizes, extent.begin(),
                         [](auto size) { return parse_number<std::uint32_t>(trim(size)).value_or(0); });
  return extent;
}

/// "8.6", which a spreadsheet may have made "8,6", as it makes "9" of "9.0".
Architecture architecture_of(std::string_view text) {
  const std::size_t mark = std::min(text.find_first_of(".,"), text.size());
  return {Vendor::nvidia, parse_number<std::uint8_t>(text.substr(0, mark)).value_or(0),
          parse_number<std::uint8_t>(text.substr(std::min(mark + 1, text.size()), 1)).value_or(0)};
}

class NcuReader {
 public:
  explicit NcuReader(ByteSource& source) : table_(source, key_columns, builder_.trace().diagnostics) {}

  Trace read() && {
    while (table_.next_row()) {
      if (table_.has(metric_name_)) {
        read_details_row();
      } else if (std::exchange(table_of_units_, table_.table_number()) != table_.table_number()) {
        read_units_row();
      } else {
        read_raw_row();
      }
    }
    return finish();
  }

 private:
  struct Gpu {
    Device device;
    ncu::Values attributes;
  };

  /// Its rows need not be together, since a spreadsheet may have sorted them.
  struct Kernel {
    Gpu* gpu;
    std::int64_t stream;
    StringId name;
    StringId ranges;
    Geometry geometry;
    ncu::Values values;
  };
  using KernelKey = std::tuple<int, std::int64_t, std::int64_t>;  // the table, the ID and the process

  struct RawColumn {
    const Metric* metric;
    Column column;
    std::string unit;
  };

  std::int64_t natural(Column column) {
    return std::max<std::int64_t>(table_.integer(column).value_or(absent), absent);
  }

  void note_damage(std::string_view what) {
    builder_.note(Anomaly::damaged_text, fmt::format("line {}: {}", table_.line(), what));
  }

  /// Null for one that is of no use.
  const Metric* find_metric(std::string_view name) {
    if (const auto known = metrics_.find(name); known != metrics_.end()) return &known->second;
    if (other_metrics_.contains(name)) return nullptr;
    std::optional<Metric> metric = ncu::metric_named(name);
    if (!metric) {
      if (other_metrics_.size() < most_metrics) other_metrics_.emplace(name);
      return nullptr;
    }
    if (metrics_.size() == most_metrics)
      throw FileError("it has more than the limit of {} metrics of FLOPs, bytes and time", most_metrics);
    return &metrics_.emplace(name, *std::move(metric)).first->second;
  }

  /// Null if the row is of none.
  Kernel* kernel_of_row() {
    const KernelKey key{table_.table_number(), natural(id_), natural(process_)};
    const std::string_view name = table_.text(name_);
    if (std::get<1>(key) == absent || name.empty()) {
      note_damage("no kernel's ID and name");
      return nullptr;
    }
    Kernel& kernel = cached(kernels_, key, [&] {
      const std::pair place{std::get<2>(key), natural(device_)};
      Gpu& gpu = cached(gpus_, place, [&] {
        return Gpu{{.id = place.second,
                    .process = place.first,
                    .architecture = architecture_of(table_.text(capability_))}};
      });
      return Kernel{&gpu,
                    natural(stream_),
                    texts_.intern(name),
                    texts_.intern(table_.text(ranges_)),
                    {.grid = extent_of(table_.text(grid_)), .block = extent_of(table_.text(block_))}};
    });
    if (texts_[kernel.name] != name) {
      throw FileError("line {}: ID {} is of two kernels; where files are joined, each must keep its header",
                      table_.line(), std::get<1>(key));
    }
    return &kernel;
  }

  void read_value(Kernel& kernel, const Metric& metric, std::string_view unit, Column column) {
    const std::string_view text = table_.text(column);
    if (text.empty() || equal_ignoring_case(text, "n/a")) return;
    const std::optional<double> scale = ncu::scale_of(unit, metric.quantity);
    if (!scale) return note_damage(fmt::format("'{}' is no unit of {}", unit, metric.name));
    const std::optional<double> value =
        metric.is_whole && *scale == 1 ? std::optional<double>(table_.integer(column)) : table_.real(column);
    if (!value || *value < 0) return note_damage(fmt::format("'{}' is no value of {}", text, metric.name));
    // The raw page gives scaled values six decimals, which some locales take for two groups of thousands.
    if (*scale != 1 && metric.quantity != ncu::Quantity::frequency && *value >= 1e6 &&
        std::trunc(*value) == *value) {
      throw FileError(
          "'{} {}' in line {} has lost its decimal mark, as when a spreadsheet of another locale has saved "
          "the file; use the file as the profiler wrote it",
          text, unit, table_.line());
    }
    // Occupancy turns on the last byte of these, and the details page rounds them.
    if (metric.name.starts_with("launch__") && *scale != 1 && table_.has(metric_name_)) return;
    (metric.is_of_device() ? kernel.gpu->attributes : kernel.values).set(metric, *value * *scale);
  }

  void read_details_row() {
    if (!table_.has(metric_unit_) || !table_.has(metric_value_))
      throw FileError("it has the column 'Metric Name', but not both 'Metric Unit' and 'Metric Value'");
    Kernel* kernel = kernel_of_row();
    if (!kernel) return;
    const std::string_view name = table_.text(metric_name_);
    if (name == ncu::device_name_metric) kernel->gpu->device.name = valid_utf8(table_.text(metric_value_));
    if (const Metric* metric = find_metric(name))
      read_value(*kernel, *metric, table_.text(metric_unit_), metric_value_);
  }

  void read_units_row() {
    if (!table_.text(id_).empty()) {
      throw FileError(
          "it has neither the column 'Metric Name' of the details page, nor the raw page's row of units "
          "below the header");
    }
    raw_columns_.clear();
    for (const std::string& name : table_.header()) {
      const Metric* metric = find_metric(name);
      if (!metric || std::ranges::count(raw_columns_, metric, &RawColumn::metric) > 0) continue;
      const Column column = table_.column(name);
      raw_columns_.push_back({metric, column, std::string(table_.text(column))});
    }
  }

  void read_raw_row() {
    Kernel* kernel = kernel_of_row();
    if (!kernel) return;
    if (kernel->gpu->device.name.empty()) kernel->gpu->device.name = valid_utf8(table_.text(device_name_));
    for (const auto& [metric, column, unit] : raw_columns_) read_value(*kernel, *metric, unit, column);
  }

  void add_kernel(const Kernel& kernel, ncu::RangeStacks& stacks) {
    Trace& trace = builder_.trace();
    const Device& device = kernel.gpu->device;
    Activity activity{.correlation = std::ssize(trace.activities) + 1,
                      .process = device.process,
                      .device = device.id,
                      .stream = kernel.stream,
                      .geometry = kernel.geometry,
                      .name = builder_.kernel_name(texts_[kernel.name]),
                      .measurement = trace.measurements.add(kernel.values.measurement(device.architecture))};
    kernel.values.describe(activity.geometry);
    const Measurement& measured = trace.measurements.back();
    if (kernel.values.leaves_tensor_pipe_idle()) activity.has_matrix_instructions = false;
    if (measured.tensor_flops > 0 || measured.tensor_instructions > 0)
      activity.has_matrix_instructions = true;
    stacks.add_launch(activity, texts_[kernel.ranges]);
    const std::optional<Nanoseconds> duration = kernel.values.duration();
    if (!duration) builder_.note(Anomaly::negative_duration, "a kernel without gpu__time_duration.sum");
    builder_.add_untimed(activity, duration.value_or(0));
  }

  Trace finish() {
    Trace& trace = builder_.trace();
    if (trace.diagnostics.count(Anomaly::cut_short) > 0 && !kernels_.empty() &&
        !kernels_.rbegin()->second.values.duration())
      kernels_.erase(std::prev(kernels_.end()));
    ncu::RangeStacks stacks(builder_);
    trace.activities.reserve(kernels_.size());
    for (; !kernels_.empty(); kernels_.erase(kernels_.begin())) add_kernel(kernels_.begin()->second, stacks);
    stacks.finish();
    for (auto& [place, gpu] : gpus_) {
      gpu.device.resources = gpu.attributes.resources();
      trace.devices.push_back(gpu.device);
    }
    trace.vendor = Vendor::nvidia;
    trace.origin.reset();
    return std::move(builder_).finish();
  }

  TraceBuilder builder_{"Nsight Compute"};
  CsvTable table_;
  const Column id_ = table_.column("ID");
  const Column process_ = table_.column("Process ID");
  const Column ranges_ = table_.column(ncu::ranges_column);
  const Column name_ = table_.column("Kernel Name");
  const Column stream_ = table_.column("Stream");
  const Column block_ = table_.column("Block Size");
  const Column grid_ = table_.column("Grid Size");
  const Column device_ = table_.column("Device");
  const Column capability_ = table_.column("CC");
  const Column device_name_ = table_.column(ncu::device_name_metric);
  const Column metric_name_ = table_.column("Metric Name");
  const Column metric_unit_ = table_.column("Metric Unit");
  const Column metric_value_ = table_.column("Metric Value");
  std::vector<RawColumn> raw_columns_;
  int table_of_units_ = 0;

  std::map<std::string, Metric, std::less<>> metrics_;  // by their spellings
  std::set<std::string, std::less<>> other_metrics_;
  StringPool texts_;
  std::map<std::pair<std::int64_t, std::int64_t>, Gpu> gpus_;  // by process and number
  std::map<KernelKey, Kernel> kernels_;
};

bool is_log_line(std::string_view line) {
  consume_prefix(line, "\"");
  return line.starts_with("==PROF== ");
}

}  // namespace

bool is_ncu_csv(std::string_view head) {
  if (head.find('\0') < head.find('\n')) return false;  // an archive or a database
  return CsvTable::has_header(head, key_columns) || std::ranges::any_of(split(head, '\n'), is_log_line);
}

Trace read_ncu_csv(ByteSource& source) { return NcuReader(source).read(); }

}  // namespace kprof
