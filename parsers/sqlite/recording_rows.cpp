#include "parsers/sqlite/recording_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"
#include "parsers/sqlite/cupti_tables.h"
#include "trace/recording_schema.h"

namespace kprof {
namespace {

namespace property = recording::property;
using recording::LaunchKind;
using recording::RangeKind;

template <typename Kind>
bool is_kind(std::int64_t stored, Kind kind) {
  return stored == static_cast<std::int64_t>(kind);
}

const char* why_cut_short(std::string_view stop_reason) {
  if (stop_reason.empty()) return "it is still being written, or its writer was stopped";
  if (stop_reason == recording::stop_reason::cupti_failed) return "CUPTI failed";
  return "the process was killed, or skipped its exit handlers";
}

}  // namespace

Diagnostics outcome_of(RecordingSnapshot& file) {
  Diagnostics outcome;
  if (!file.property(property::synthetic).empty()) outcome.note(Anomaly::synthetic);
  const std::string_view arguments = file.property(property::torch_arguments);
  if (arguments == recording::torch_arguments::shapes) outcome.note(Anomaly::shapes_only);
  if (arguments == recording::torch_arguments::none) outcome.note(Anomaly::ops_not_traced);

  namespace stop = recording::stop_reason;
  const std::string_view reason = file.property(property::stop_reason);
  if (reason == stop::size_cap) {
    outcome.note(Anomaly::size_cap);
  } else if (reason == stop::takeover) {
    outcome.note(Anomaly::takeover);
  } else if (reason != stop::exit && reason != stop::window &&
             file.property(property::status) != recording::status::complete) {
    outcome.note(Anomaly::incomplete, why_cut_short(reason));
  }

  // Launches without times are counted as they are read.
  constexpr std::array anomalies{
      std::pair{recording::problem::dropped_records, Anomaly::dropped_records},
      std::pair{recording::problem::missing_kernels, Anomaly::missing_kernels},
      std::pair{recording::problem::gpu_not_traced, Anomaly::gpu_not_traced},
      std::pair{recording::problem::cupti_error, Anomaly::cupti_error},
      std::pair{recording::problem::memory_not_traced, Anomaly::memory_not_traced}};
  file.scan("raw_problems", "name, count, detail", [&](const Statement& row) {
    const std::int64_t count = std::clamp<std::int64_t>(natural(row, 1), 1, INT32_MAX);
    for (const auto& [name, anomaly] : anomalies) {
      if (row.bytes(0) == name) outcome.note(anomaly, valid_utf8(row.bytes(2)), count);
    }
  });
  return outcome;
}

RecordingRows::RecordingRows(RecordingSnapshot& file)
    : file_(file), process_(parse_number<std::uint32_t>(file.property(property::pid)).value_or(0)) {
  trace().rank = parse_number<std::int64_t>(file.property(property::rank));
  trace().world_size = parse_number<std::uint32_t>(file.property(property::world_size)).value_or(0);
  trace().command_start = parse_number<Nanoseconds>(file.property(property::run));
  trace().counts_its_losses = true;
  if (!file.property(property::cupti_version).empty()) trace().vendor = Vendor::nvidia;
  read_devices();
}

void RecordingRows::read_devices() {
  constexpr std::string_view columns =
      "id, name, major, minor, multiprocessors, clock_hz, memory_bytes_per_s, warp_size, max_threads, "
      "max_blocks, registers, shared_bytes, memory_bytes";
  file_.scan("raw_devices", columns, [&](const Statement& row) {
    const auto figure = [&](int column) { return std::max<std::int64_t>(natural(row, column), 0); };
    trace().devices.push_back({.id = natural(row, 0),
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

std::string_view RecordingRows::text(std::int64_t id) {
  if (id == absent) return {};
  return cached(texts_, id, [&] { return file_.text(id); });
}

ThreadId RecordingRows::thread(std::int64_t id) {
  if (last_thread_.first != id || last_thread_.second == absent)
    last_thread_ = {id, builder_.thread({process_, id})};
  return last_thread_.second;
}

void RecordingRows::add_call(const Statement& row, Timing timing, std::int64_t correlation,
                             bool is_captured) {
  builder_.add(ApiCall{.correlation = correlation,
                       .name = builder_.name(text(natural(row, 2))),
                       .thread = thread(natural(row, 3)),
                       .is_captured = is_captured},
               timing);
}

void RecordingRows::add_launch(const Statement& row, Timing timing) {
  const auto size = [&](int column) { return narrowed<std::uint32_t>(natural(row, column), 0); };
  StringId& name = kernel_names_[natural(row, 5)];
  if (name == StringId::empty) name = builder_.kernel_name(text(natural(row, 5)));
  Activity activity{.correlation = natural(row, 2),
                    .process = process_,
                    .device = natural(row, 6),
                    .stream = natural(row, 7),
                    .bytes = natural(row, 10),
                    .graph = natural(row, 8),
                    .graph_node = natural(row, 9),
                    .geometry = {.grid = {size(11), size(12), size(13)},
                                 .block = {size(14), size(15), size(16)},
                                 .registers = narrowed<std::int32_t>(natural(row, 17), absent),
                                 .shared_bytes = narrowed<std::int32_t>(natural(row, 18), absent)},
                    .name = name};
  activity.in_graph = activity.graph > 0;
  if (const std::int64_t capture = natural(row, 3); capture != absent) {
    const auto call = std::ranges::lower_bound(trace().api_calls, capture, {}, &ApiCall::correlation);
    if (call != trace().api_calls.end() && call->correlation == capture)
      activity.capture = trace().api_calls.id_of(*call);
  }
  if (is_kind(natural(row, 4), LaunchKind::memcpy)) activity.kind = Activity::Kind::memcpy;
  if (is_kind(natural(row, 4), LaunchKind::memset)) activity.kind = Activity::Kind::memset;
  if (const std::string_view found = text(natural(row, 19));
      !found.empty() && found != recording::matrix_instruction::ambiguous)
    activity.has_matrix_instructions = found != recording::matrix_instruction::none;
  builder_.add(activity, timing);
}

std::size_t RecordingRows::LabelHash::operator()(const Label& label) const {
  constexpr std::size_t odd_factor = 1'000'003;
  std::size_t hash = 0;
  for (const std::int64_t id : label) hash = hash * odd_factor + id;
  return hash;
}

MarkedSpans RecordingRows::spans_for(const Label& label) {
  const auto [kind, name, arguments, source, domain, collective] = label;
  if (is_kind(kind, RangeKind::mark) || is_vendor_library(text(domain))) return {};
  if (!is_kind(kind, RangeKind::range)) {
    return markers_.spans_for(
        {.form = is_kind(kind, RangeKind::module) ? Marker::Form::module : Marker::Form::kprof,
         .name = std::string(text(name)),
         .source = text(source),
         .argument_text = text(arguments),
         .collective = text(collective)});
  }
  Marker marker = parse_marker(text(name));
  // A program that uses emit_nvtx describes each op a second time, and less well.
  const bool has_every_op = file_.property(property::torch_arguments) == recording::torch_arguments::full;
  return has_every_op && marker.form == Marker::Form::emit_nvtx ? MarkedSpans()
                                                                : markers_.spans_for(std::move(marker));
}

void RecordingRows::add_range(const Statement& row, Timing timing) {
  const Label label{natural(row, 5), natural(row, 6), natural(row, 7),
                    natural(row, 8), natural(row, 9), natural(row, 10)};
  MarkedSpans spans = cached(labels_, label, [&] { return spans_for(label); });
  if (spans.span.name == StringId::empty) return;
  if (!is_kind(label.front(), RangeKind::range)) spans.set_numbers(natural(row, 3), natural(row, 4));
  if (timing.start && !timing.duration)
    return markers_.add_open(spans, thread(natural(row, 2)), *timing.start);
  markers_.add(spans, thread(natural(row, 2)), timing);
}

void RecordingRows::add_allocation(const Statement& row) {
  const std::optional<Nanoseconds> time = row.integer(0);
  if (!is_possible(time) || natural(row, 2) == absent) return;
  const std::int64_t bytes = row.integer(5).value_or(0);
  trace().memory.push_back({*time, natural(row, 1), natural(row, 2), natural(row, 3),
                            bytes == 0 ? absent : row.integer(4).value_or(absent), bytes,
                            thread(natural(row, 6))});
}

void RecordingRows::read_dependencies(std::int64_t first_correlation) {
  if (!file_.has("raw_dependencies") || trace().api_calls.empty()) return;
  const RowRange calls{first_correlation, trace().api_calls.back().correlation};
  std::unordered_map<std::int64_t, std::int64_t> streams_of_records;
  file_.scan("raw_dependencies", "kind, stream, record, is_captured", calls,
             [&](const Statement& row, std::int64_t correlation) {
               if (is_kind(natural(row, 0), recording::DependencyKind::event_record)) {
                 streams_of_records[correlation] = natural(row, 1);
               } else if (natural(row, 3) != 1) {
                 trace().dependencies.emplace_back(
                     correlation, process_, natural(row, 1), natural(row, 2),
                     streams_of_records.try_emplace(natural(row, 2), absent).first->second);
               }
               return true;
             });
  for (const std::int64_t correlation :
       file_.select("SELECT correlation FROM raw_overheads WHERE correlation BETWEEN ? AND ? AND "
                    "(SELECT value FROM raw_strings WHERE id = name) = 'queue_full'",
                    calls.first, calls.last))
    trace().dependencies.push_back(
        {.correlation = correlation, .process = process_, .found_queue_full = true});
  file_.scan("raw_graph_edges", "earlier, later", [&](const Statement& row) {
    trace().graph_edges.emplace_back(natural(row, 0), natural(row, 1));
  });
}

void RecordingRows::add_step(std::int64_t number, Timing timing) {
  const StringId name = builder_.name(fmt::format("ProfilerStep#{}", number));
  builder_.add(Span{.name = name, .thread = thread(0), .kind = Span::Kind::range}, timing);
}

}  // namespace kprof
