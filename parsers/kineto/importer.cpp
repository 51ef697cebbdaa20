#include "parsers/kineto/importer.h"

#include <algorithm>

#include "core/text.h"
#include "parsers/kineto/python_calls.h"
#include "parsers/kineto/rank_sorter.h"
#include "parsers/markers/marker.h"
#include "parsers/markers/python_literal.h"
#include "parsers/whole_number.h"

namespace kprof {
namespace {

Device device_of(const Literal& properties, std::int64_t position) {
  const auto figure = [&](std::string_view key, std::string_view other_key) {
    return std::max<std::int64_t>(
        properties[key].whole_number().value_or(properties[other_key].whole_number().value_or(0)), 0);
  };
  const auto either = [&](std::string_view key, std::string_view old_key) {
    return static_cast<int>(std::min<std::int64_t>(figure(key, old_key), 99));
  };
  return {.id = properties["id"].whole_number().value_or(position),
          .name = valid_utf8(properties["name"].text()),
          .architecture = {Vendor::unknown, either("computeMajor", "major"), either("computeMinor", "minor")},
          .resources = {
              .multiprocessors = figure("numSms", "multiProcessorCount"),
              .memory_bytes = figure("totalGlobalMem", "total_memory"),
              .warp_size = figure("warpSize", "warp_size"),
              .max_threads = figure("maxThreadsPerMultiprocessor", "max_threads_per_multi_processor"),
              .registers = figure("regsPerMultiprocessor", "regs_per_multiprocessor"),
              .shared_bytes = figure("sharedMemPerMultiprocessor", "maxSharedMemoryPerMultiProcessor")}};
}

bool names_amd(const Device& device) {
  return contains(device.name, "AMD") || contains(device.name, "Radeon");
}

/// Some eras write 0 for "none".
std::int64_t external_id_of(const KinetoEvent& e) { return e.external_id > 0 ? e.external_id : absent; }

void tell_ranges_from_ops(Trace& trace) {
  for (Span& span : trace.spans) {
    if (span.kind == Span::Kind::op)
      span.kind = guess_span_kind(trace.strings[span.name], span.sequence != absent);
  }
}

}  // namespace

void KinetoImporter::add_events(const EventBatch& batch) {
  if (batch.start) builder_.observe(*batch.start);
  for (const KinetoEvent& event : batch.events) add_event(event);
}

void KinetoImporter::add_event(const KinetoEvent& event) {
  has_old_categories_ |= event.has_old_category;
  saw_other_vendor_ |= event.is_of_other_vendor;
  read_source(event);
  if (event.phase == 'M') {
    if (const RankLabel label = split_rank_label(event.process_name).label; label.is_known())
      sorter_.name_process(source_.process, label);
    return;
  }
  switch (event.category) {
    using enum KinetoEvent::Category;
    case op: add_span(event, Span::Kind::op); break;
    case annotation: add_span(event, Span::Kind::range); break;
    case python_call: add_python_call(event); break;
    case autograd_arrow: add_arrow(event); break;
    case api_call: add_api_call(event); break;
    case kernel: add_activity(event, Activity::Kind::kernel); break;
    case memcpy: add_activity(event, Activity::Kind::memcpy); break;
    case memset: add_activity(event, Activity::Kind::memset); break;
    case dependency: add_dependency(event); break;
    case profiler: add_profiler_span(event); break;
    case instant:
    case unstated: add_memory_event(event); break;
    case ignored: break;
  }
}

void KinetoImporter::read_source(const KinetoEvent& event) {
  source_.stated_rank = event.rank;
  if (event.process == source_text_ && !source_text_.empty()) return;
  source_text_ = event.process;
  const auto [label, process] = split_rank_label(event.process);
  source_.label = label;
  source_.process = label.is_known() && process.empty() ? absent : id_of(process);
}

void KinetoImporter::add_span(const KinetoEvent& event, Span::Kind kind) {
  Span span{.external_id = external_id_of(event),
            .sequence = event.sequence,
            .name = builder_.name(event.name),
            .arguments = arguments_of(event),
            .thread = builder_.thread(thread_of(event)),
            .kind = kind};
  if (event.forward_thread > 0) span.forward_thread = event.forward_thread;  // forward ops have 0
  sorter_.add(RecordList::spans, builder_.trace().spans.size(), source_);
  builder_.add(span, event.timing);
}

ArgumentsId KinetoImporter::arguments_of(const KinetoEvent& event) {
  if (event.arguments.empty()) return absent;
  argument_key_.clear();
  event.arguments.append_to(argument_key_);
  return builder_.arguments(argument_key_, [&] { return decode_arguments(event.arguments); });
}

void KinetoImporter::add_python_call(const KinetoEvent& event) {
  Span span{.thread = builder_.thread(thread_of(event))};
  if (const std::optional<std::string_view> module = module_called(event.name)) {
    std::tie(span.name, span.kind) = std::pair(builder_.name(*module), Span::Kind::module);
  } else if (runs_serving_step(event.name)) {
    std::tie(span.name, span.kind) =
        std::pair(builder_.name(file_and_function(event.name)), Span::Kind::range);
  } else {
    std::tie(span.name, span.kind) =
        std::pair(builder_.name(source_of_function(event.name)), Span::Kind::frame);
  }
  sorter_.add(RecordList::spans, builder_.trace().spans.size(), source_);
  builder_.add(span, event.timing);
}

void KinetoImporter::add_arrow(const KinetoEvent& event) {
  sorter_.add(RecordList::arrows, arrows_.size(), source_);
  arrows_.push_back({event.arrow, thread_of(event), event.timing.start.value_or(0), event.phase == 'f'});
}

void KinetoImporter::add_api_call(const KinetoEvent& event) {
  saw_amd_ |= event.name.starts_with("hip");
  saw_cuda_ |= !event.is_of_other_vendor;
  ApiCall call{.correlation = event.correlation,
               .external_id = external_id_of(event),
               .name = builder_.name(event.name),
               .thread = builder_.thread(thread_of(event))};
  // Only a captured launch needs its kernel's name, which is long.
  saw_capture_ |= event.name.ends_with("Capture");
  if (saw_capture_ && !event.kernel.empty()) call.kernel = builder_.kernel_name(event.kernel);
  if (event.geometry.grid[0] != 0) call.geometry = builder_.trace().geometries.add(event.geometry);
  sorter_.add(RecordList::api_calls, builder_.trace().api_calls.size(), source_);
  builder_.add(call, event.timing);
}

void KinetoImporter::add_activity(const KinetoEvent& event, Activity::Kind kind) {
  std::string_view stream = event.thread;
  consume_prefix(stream, "stream ");
  sorter_.add(RecordList::activities, builder_.trace().activities.size(), source_);
  const Activity activity{
      .correlation = event.correlation,
      .external_id = external_id_of(event),
      .device = event.device != absent ? event.device : std::max<std::int64_t>(source_.process, absent),
      .stream = event.stream != absent ? event.stream : parse_whole_number(stream).value_or(absent),
      .bytes = event.bytes,
      .graph = event.graph > 0 ? event.graph : absent,
      .graph_node = event.graph > 0 ? event.graph_node : absent,
      .geometry = event.geometry,
      .name = builder_.kernel_name(event.name),
      .kind = kind,
      .in_graph = event.graph > 0,
      .arguments = event.arguments.collective.empty() ? absent : arguments_of(event)};
  builder_.add(activity, event.timing);
}

void KinetoImporter::add_dependency(const KinetoEvent& event) {
  std::vector<Dependency>& dependencies = builder_.trace().dependencies;
  sorter_.add(RecordList::dependencies, dependencies.size(), source_);
  dependencies.push_back({event.correlation, absent, event.stream, event.record, event.record_stream});
}

void KinetoImporter::add_memory_event(const KinetoEvent& event) {
  if (!is_possible(event.timing.start)) return;
  sorter_.add(RecordList::memory, builder_.trace().memory.size(), source_);
  builder_.trace().memory.push_back({.time = *event.timing.start,
                                     .device = event.device,
                                     .allocated = event.allocated,
                                     .reserved = event.device == absent ? absent : event.reserved,
                                     .address = event.address,
                                     .bytes = event.allocated_change,
                                     .thread = builder_.thread(thread_of(event)),
                                     .has_failed = event.name != "[memory]"});
}

void KinetoImporter::add_profiler_span(const KinetoEvent& event) {
  if (event.timing.start <= 0) return;
  builder_.observe(*event.timing.start);
  // Its pid is a word, so only a label can tie it to a rank.
  if (event.rank == absent && !source_.label.is_known()) return;
  sorter_.add(RecordList::profiler_starts, profiler_starts_.size(), source_);
  profiler_starts_.push_back(*event.timing.start);
}

Thread KinetoImporter::thread_of(const KinetoEvent& event) { return {source_.process, id_of(event.thread)}; }

/// A label that is no number gets a negative one of its own.
std::int64_t KinetoImporter::id_of(std::string_view label) {
  if (const auto number = parse_whole_number(label)) return *number;
  return INT64_MIN + static_cast<std::int64_t>(builder_.name(label));
}

void KinetoImporter::add_metadata(std::string_view key, std::string_view json) {
  saw_amd_ |= key.starts_with("hip_") || key.starts_with("roc");
  if (key == "kprofSynthetic" && json == "true") builder_.note(Anomaly::synthetic);
  if (key == "baseTimeNanoseconds") builder_.trace().epoch = parse_whole_number(json).value_or(0);
  const bool lists_devices = key == "deviceProperties" || key == "computeProperties";
  if (!lists_devices && key != "distributedInfo") return;

  // Python saves NaN and Infinity as bare words, for which a JSON parser would refuse the whole field.
  const std::optional<Literal> value = parse_python_literal(json);
  if (!value) return builder_.note(Anomaly::unreadable_metadata, key);
  Trace& trace = builder_.trace();
  if (lists_devices) {
    for (const Literal& properties : value->items())
      trace.devices.push_back(device_of(properties, std::ssize(trace.devices)));
  } else {
    trace.rank = (*value)["rank"].whole_number();
    trace.world_size = std::max<std::int64_t>((*value)["world_size"].whole_number().value_or(0), 0);
    const auto& groups = (*value)["pg_config"].items();
    trace.has_no_subgroups = !groups.empty() && std::ranges::all_of(groups, [&](const Literal& group) {
      return group["pg_size"].whole_number() == 1 || group["pg_size"].whole_number() == trace.world_size;
    });
  }
}

/// Others report compute capabilities that look like NVIDIA's, and AMD files its calls under "cuda_runtime".
Vendor KinetoImporter::vendor() const {
  const std::vector<Device>& devices = builder_.trace().devices;
  if (saw_amd_ || std::ranges::any_of(devices, names_amd)) return Vendor::amd;
  return saw_cuda_ || (!saw_other_vendor_ && !devices.empty()) ? Vendor::nvidia : Vendor::unknown;
}

std::vector<Trace> KinetoImporter::finish() {
  const Vendor found = vendor();
  Trace whole = std::move(builder_).finish();
  whole.vendor = found;
  for (Device& device : whole.devices) device.architecture.vendor = found;
  if (has_old_categories_) tell_ranges_from_ops(whole);

  const FileParts parts = sorter_.sort(whole);
  std::vector<Trace> traces;
  if (parts.ranks.size() > 1) {
    traces = split_trace(whole, parts);
  } else {
    if (!whole.rank) whole.rank = parts.ranks.front();
    traces.push_back(std::move(whole));
  }
  for (std::size_t i = 0; i < profiler_starts_.size(); ++i) {
    std::optional<Nanoseconds>& origin = traces[parts[RecordList::profiler_starts][i]].origin;
    if (origin) origin = std::min(*origin, profiler_starts_[i]);
  }
  std::vector<std::vector<ArrowEnd>> arrows(traces.size());
  for (std::size_t i = 0; i < arrows_.size(); ++i) arrows[parts[RecordList::arrows][i]].push_back(arrows_[i]);
  for (std::size_t i = 0; i < traces.size(); ++i) {
    name_modules_by_path(traces[i]);
    number_forward_threads(traces[i], arrows[i]);
  }
  return traces;
}

}  // namespace kprof
