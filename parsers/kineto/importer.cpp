#include "parsers/kineto/importer.h"

#include <algorithm>

#include "core/text.h"
#include "parsers/kineto/python_calls.h"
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
std::int64_t external_id_of(const KinetoEvent& event) {
  return event.external_id > 0 ? event.external_id : absent;
}

}  // namespace

void KinetoImporter::add_events(const EventBatch& batch) {
  if (batch.start) builder_.observe(*batch.start);
  for (const KinetoEvent& event : batch.events) {
    has_old_categories_ |= event.has_old_category;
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
      case instant:
      case unstated: add_memory_sample(event); break;
      case ignored: break;
    }
  }
}

void KinetoImporter::add_span(const KinetoEvent& event, Span::Kind kind) {
  Span span{.external_id = external_id_of(event),
            .sequence = event.sequence,
            .name = builder_.name(event.name),
            .thread = thread_of(event),
            .kind = kind};
  if (event.forward_thread > 0) span.forward_thread = event.forward_thread;  // forward ops have 0
  if (const KinetoArguments& text = event.arguments; !text.empty()) {
    argument_key_.clear();
    text.append_to(argument_key_);
    span.arguments = builder_.arguments(argument_key_, [&] { return decode_arguments(text); });
  }
  builder_.add(span, event.timing);
}

void KinetoImporter::add_python_call(const KinetoEvent& event) {
  const std::optional<std::string_view> module = module_called(event.name);
  builder_.add(Span{.name = module ? builder_.name(*module) : builder_.name(source_of_function(event.name)),
                    .thread = thread_of(event),
                    .kind = module ? Span::Kind::module : Span::Kind::frame},
               event.timing);
}

void KinetoImporter::add_arrow(const KinetoEvent& event) {
  if (event.phase == 's') thread_numbers_.add_tail(event.arrow, thread_of(event));
  if (event.phase == 'f')
    thread_numbers_.add_head(event.arrow, {thread_of(event), event.timing.start.value_or(0)});
}

void KinetoImporter::add_api_call(const KinetoEvent& event) {
  saw_amd_ |= event.name.starts_with("hip");
  ApiCall call{.correlation = event.correlation,
               .external_id = external_id_of(event),
               .name = builder_.name(event.name),
               .thread = thread_of(event),
               .launches_graph = contains(event.name, "GraphLaunch")};
  if (event.geometry.grid[0] != 0) {
    std::vector<Geometry>& geometries = builder_.trace().geometries;
    call.geometry = static_cast<Index>(geometries.size());
    geometries.push_back(event.geometry);
  }
  builder_.add(call, event.timing);
}

void KinetoImporter::add_activity(const KinetoEvent& event, Activity::Kind kind) {
  std::string_view stream = event.thread;
  consume_prefix(stream, "stream ");
  const auto stated_or = [](std::int64_t stated, std::string_view label) {
    return stated != absent ? stated : parse_whole_number(label).value_or(absent);
  };
  builder_.add(Activity{.correlation = event.correlation,
                        .external_id = external_id_of(event),
                        .device = stated_or(event.device, event.process),
                        .stream = stated_or(event.stream, stream),
                        .bytes = event.bytes,
                        .graph = event.graph > 0 ? event.graph : absent,
                        .graph_node = event.graph > 0 ? event.graph_node : absent,
                        .geometry = event.geometry,
                        .name = builder_.kernel_name(event.name),
                        .kind = kind,
                        .in_graph = event.graph > 0},
               event.timing);
}

void KinetoImporter::add_memory_sample(const KinetoEvent& event) {
  if (event.timing.start)
    builder_.trace().memory.push_back({*event.timing.start, event.device, event.allocated, event.reserved});
}

Index KinetoImporter::thread_of(const KinetoEvent& event) {
  return builder_.thread({id_of(event.process), id_of(event.thread)});
}

/// A label that is no number gets a negative one of its own.
std::int64_t KinetoImporter::id_of(std::string_view label) {
  if (const auto number = parse_whole_number(label)) return *number;
  return INT64_MIN + static_cast<std::int64_t>(builder_.name(label));
}

void KinetoImporter::add_metadata(std::string_view key, std::string_view json) {
  saw_amd_ |= key.starts_with("hip_") || key.starts_with("roc");
  if (key == "kprofSynthetic" && json == "true") builder_.note(Anomaly::synthetic);
  const bool lists_devices = key == "deviceProperties" || key == "computeProperties";
  if (!lists_devices && key != "distributedInfo") return;

  const std::optional<Literal> value = parse_python_literal(json);
  if (!value) return builder_.note(Anomaly::unreadable_metadata, key);
  Trace& trace = builder_.trace();
  if (lists_devices) {
    for (const Literal& properties : value->items())
      trace.devices.push_back(device_of(properties, std::ssize(trace.devices)));
  } else {
    trace.rank = (*value)["rank"].whole_number();
    trace.world_size = std::max<std::int64_t>((*value)["world_size"].whole_number().value_or(0), 0);
  }
}

void KinetoImporter::finish() {
  Trace& trace = builder_.trace();
  // AMD reports compute capabilities that look like NVIDIA's, and files its HIP calls under "cuda_runtime".
  if (saw_amd_ || std::ranges::any_of(trace.devices, names_amd)) {
    trace.vendor = Vendor::amd;
  } else if (!trace.devices.empty() || !trace.api_calls.empty()) {
    trace.vendor = Vendor::nvidia;
  }
  for (Device& device : trace.devices) device.architecture.vendor = trace.vendor;
  name_modules_by_path(trace);
  thread_numbers_.apply(trace);

  if (!has_old_categories_) return;
  for (Span& span : trace.spans) {
    if (span.kind == Span::Kind::op)
      span.kind = guess_span_kind(trace.strings[span.name], span.sequence != absent);
  }
}

}  // namespace kprof
