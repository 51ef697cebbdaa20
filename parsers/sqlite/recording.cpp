#include "parsers/sqlite/recording.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/step_label.h"
#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "parsers/sqlite/cupti_tables.h"
#include "parsers/sqlite/recording_snapshot.h"
#include "trace/recording_schema.h"

namespace kprof {
namespace {

namespace property = recording::property;
using recording::LaunchKind;
using recording::RangeKind;

std::int64_t natural(const Statement& row, int column) {
  return std::max<std::int64_t>(row.integer(column).value_or(absent), absent);
}

template <typename Kind>
bool is_kind(std::optional<std::int64_t> stored, Kind kind) {
  return stored == static_cast<std::int64_t>(kind);
}

class RecordingReader {
 public:
  RecordingReader(const std::filesystem::path& path, const ReadProgress& progress)
      : file_(path, builder_.trace().diagnostics, progress) {}

  Trace read() && {
    read_outcome();
    read_problems();
    file_.scan("raw_strings", "id, value",
               [&](const Statement& row) { strings_[natural(row, 0)] = row.bytes(1); });
    read_devices();
    read_calls();
    read_launches();
    read_ranges();
    read_steps();
    return std::move(builder_).finish();
  }

 private:
  std::string_view text(const Statement& row, int column) const {
    const auto found = strings_.find(natural(row, column));
    return found == strings_.end() ? std::string_view() : found->second;
  }

  Index thread(std::int64_t id) { return builder_.thread({process_, id}); }

  void read_outcome() {
    builder_.trace().rank = parse_number<std::int64_t>(file_.property(property::rank));
    builder_.trace().world_size =
        parse_number<std::uint32_t>(file_.property(property::world_size)).value_or(0);
    builder_.trace().command_start = parse_number<Nanoseconds>(file_.property(property::run));
    if (!file_.property(property::synthetic).empty()) builder_.note(Anomaly::synthetic);
    if (file_.property(property::torch_arguments) == recording::torch_arguments::shapes)
      builder_.note(Anomaly::shapes_only);
    if (file_.property(property::torch_arguments) == recording::torch_arguments::none)
      builder_.note(Anomaly::ops_not_traced);

    const std::string_view reason = file_.property(property::stop_reason);
    if (reason == recording::stop_reason::size_cap) builder_.note(Anomaly::size_cap);
    if (reason == recording::stop_reason::takeover) {
      builder_.note(Anomaly::takeover);
    } else if (file_.property(property::status) != recording::status::complete) {
      builder_.note(Anomaly::incomplete, reason.empty()
                                             ? "it is still being written, or its writer was stopped"
                                             : "the process was killed, or skipped its exit handlers");
    }
  }

  void read_problems() {
    constexpr std::array anomalies{std::pair{recording::problem::dropped_records, Anomaly::dropped_records},
                                   std::pair{recording::problem::missing_kernels, Anomaly::missing_kernels},
                                   std::pair{recording::problem::gpu_not_traced, Anomaly::gpu_not_traced},
                                   std::pair{recording::problem::cupti_error, Anomaly::cupti_error}};
    file_.scan("raw_problems", "name, count, detail", [&](const Statement& row) {
      const std::int64_t count = std::clamp<std::int64_t>(natural(row, 1), 1, INT32_MAX);
      for (const auto& [name, anomaly] : anomalies) {
        if (row.bytes(0) == name) builder_.trace().diagnostics.note(anomaly, valid_utf8(row.bytes(2)), count);
      }
    });
  }

  void read_devices() {
    Trace& trace = builder_.trace();
    if (!file_.property(property::cupti_version).empty()) trace.vendor = Vendor::nvidia;
    constexpr std::string_view columns =
        "id, name, major, minor, multiprocessors, clock_hz, memory_bytes_per_s, warp_size, max_threads, "
        "max_blocks, registers, shared_bytes, memory_bytes";
    file_.scan("raw_devices", columns, [&](const Statement& row) {
      const auto figure = [&](int column) { return std::max<std::int64_t>(natural(row, column), 0); };
      trace.devices.push_back({.id = natural(row, 0),
                               .name = valid_utf8(row.bytes(1)),
                               .architecture = nvidia_architecture(figure(2), figure(3)),
                               .resources = {.multiprocessors = figure(4),
                                             .clock_hz = figure(5),
                                             .memory_bytes_per_s = figure(6),
                                             .memory_bytes = figure(12),
                                             .warp_size = figure(7),
                                             .max_threads = figure(8),
                                             .max_blocks = figure(9),
                                             .registers = figure(10),
                                             .shared_bytes = figure(11)}});
    });
  }

  void read_calls() {
    file_.scan("raw_calls", "correlation, name, thread, start, duration", [&](const Statement& row) {
      builder_.add(ApiCall{.correlation = natural(row, 0),
                           .name = builder_.name(text(row, 1)),
                           .thread = thread(natural(row, 2))},
                   {row.integer(3), row.integer(4)});
    });
  }

  /// Calls were read in the order of their correlations.
  Index call_with(std::int64_t correlation) {
    const std::vector<ApiCall>& calls = builder_.trace().api_calls;
    const auto call = std::ranges::lower_bound(calls, correlation, {}, &ApiCall::correlation);
    return call != calls.end() && call->correlation == correlation ? static_cast<Index>(call - calls.begin())
                                                                   : absent;
  }

  void read_launches() {
    constexpr std::string_view columns =
        "kind, name, start, duration, device, stream, correlation, graph, capture, bytes, grid_x, grid_y, "
        "grid_z, block_x, block_y, block_z, registers, shared_bytes, matrix_instruction, graph_node";
    file_.scan("raw_launches", columns, [&](const Statement& row) {
      const auto size = [&](int column) { return narrowed<std::uint32_t>(natural(row, column), 0); };
      Activity activity{.correlation = natural(row, 6),
                        .process = process_,
                        .device = natural(row, 4),
                        .stream = natural(row, 5),
                        .bytes = natural(row, 9),
                        .graph = natural(row, 7),
                        .graph_node = natural(row, 19),
                        .geometry = {.grid = {size(10), size(11), size(12)},
                                     .block = {size(13), size(14), size(15)},
                                     .registers = narrowed(natural(row, 16), absent),
                                     .shared_bytes = narrowed(natural(row, 17), absent)},
                        .name = builder_.kernel_name(text(row, 1)),
                        .capture = row.integer(8) ? call_with(natural(row, 8)) : absent,
                        .in_graph = natural(row, 7) > 0};
      if (is_kind(row.integer(0), LaunchKind::memcpy)) activity.kind = Activity::Kind::memcpy;
      if (is_kind(row.integer(0), LaunchKind::memset)) activity.kind = Activity::Kind::memset;
      if (const std::string_view found = text(row, 18);
          !found.empty() && found != recording::matrix_instruction::ambiguous)
        activity.has_matrix_instructions = found != recording::matrix_instruction::none;
      builder_.add(activity, {row.integer(2), row.integer(3)});
    });
  }

  void read_ranges() {
    MarkerImporter markers(builder_);
    const bool has_every_op = file_.property(property::torch_arguments) == recording::torch_arguments::full;
    constexpr std::string_view columns =
        "kind, name, thread, start, duration, arguments, sequence, forward_thread, source, domain";
    file_.scan("raw_ranges", columns, [&](const Statement& row) {
      const std::optional<std::int64_t> kind = row.integer(0);
      const std::string_view name = text(row, 1);
      if (is_kind(kind, RangeKind::mark) || is_vendor_library(text(row, 9))) return;
      Marker marker{.form = is_kind(kind, RangeKind::module) ? Marker::Form::module : Marker::Form::kprof,
                    .sequence = natural(row, 6),
                    .forward_thread = natural(row, 7),
                    .source = text(row, 8),
                    .argument_text = text(row, 5)};
      if (is_kind(kind, RangeKind::range)) {
        marker = parse_marker(name);
        // A program that uses emit_nvtx describes each op a second time, and less well.
        if (has_every_op && marker.form == Marker::Form::emit_nvtx) return;
      } else {
        marker.name = name;
      }
      if (const auto start = row.integer(3); start && !row.integer(4)) {
        markers.add_open(std::move(marker), thread(natural(row, 2)), *start);
      } else {
        markers.add(std::move(marker), thread(natural(row, 2)), {start, row.integer(4)});
      }
    });
    markers.finish();
  }

  /// Steps that the recorder found by itself end in the middle of the program's own ranges, so they get a
  /// thread of their own.
  void read_steps() {
    const Trace& trace = builder_.trace();
    const auto marks_step = [&](const Span& span) {
      return span.kind == Span::Kind::range && step_number(trace.strings[span.name]);
    };
    if (std::ranges::any_of(trace.spans, marks_step)) return;
    file_.scan("raw_steps", "number, start, duration", [&](const Statement& row) {
      builder_.add(Span{.name = builder_.name(fmt::format("ProfilerStep#{}", natural(row, 0))),
                        .thread = thread(0),
                        .kind = Span::Kind::range},
                   {row.integer(1), row.integer(2)});
    });
  }

  TraceBuilder builder_{"kprof recording"};
  RecordingSnapshot file_;
  std::int64_t process_ = parse_number<std::uint32_t>(file_.property(property::pid)).value_or(0);
  std::unordered_map<std::int64_t, std::string> strings_;
};

}  // namespace

bool is_recording(std::string_view head) { return application_id_in(head) == recording::application_id; }

Trace read_recording(const std::filesystem::path& path, const ReadProgress& progress) {
  return RecordingReader(path, progress).read();
}

}  // namespace kprof
