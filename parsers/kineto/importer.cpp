#include "parsers/kineto/importer.h"

#include <algorithm>

#include "core/text.h"
#include "parsers/markers/marker.h"
#include "parsers/markers/python_literal.h"

namespace kprof {
namespace {

int small_number(const Literal& literal) {
  return static_cast<int>(std::clamp<std::int64_t>(literal.integer().value_or(0), 0, 99));
}

Device device_of(const Literal& properties, std::int64_t position) {
  const auto either = [&](std::string_view key, std::string_view old_key) {
    return small_number(properties[key].integer() ? properties[key] : properties[old_key]);
  };
  return {
      .id = properties["id"].integer().value_or(position),
      .name = valid_utf8(properties["name"].text()),
      .architecture = {Vendor::unknown, either("computeMajor", "major"), either("computeMinor", "minor")}};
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
      case api_call: add_api_call(event); break;
      case kernel: add_activity(event, Activity::Kind::kernel); break;
      case memcpy: add_activity(event, Activity::Kind::memcpy); break;
      case memset: add_activity(event, Activity::Kind::memset); break;
      case unstated:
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
  if (const KinetoArguments& text = event.arguments; kind == Span::Kind::op && text.dims.size() > 2) {
    argument_key_.assign(text.dims)
        .append(text.types)
        .append(";")
        .append(text.strides)
        .append(";")
        .append(text.values);
    span.arguments = builder_.arguments(argument_key_, [&] { return decode_arguments(text); });
  }
  builder_.add(span, event.timing);
}

void KinetoImporter::add_api_call(const KinetoEvent& event) {
  saw_amd_ |= event.name.starts_with("hip");
  ApiCall call{.correlation = event.correlation,
               .external_id = external_id_of(event),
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
    return stated != absent ? stated : parse_number<std::int64_t>(label).value_or(absent);
  };
  builder_.add(Activity{.correlation = event.correlation,
                        .external_id = external_id_of(event),
                        .device = stated_or(event.device, event.process),
                        .stream = stated_or(event.stream, stream),
                        .bytes = event.bytes,
                        .geometry = event.geometry,
                        .name = builder_.kernel_name(event.name),
                        .kind = kind,
                        .in_graph = event.graph > 0},
               event.timing);
}

Index KinetoImporter::thread_of(const KinetoEvent& event) {
  return builder_.thread({id_of(event.process), id_of(event.thread)});
}

/// A label that is no number gets a negative one of its own.
std::int64_t KinetoImporter::id_of(std::string_view label) {
  if (const auto number = parse_number<std::int64_t>(label)) return *number;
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
    trace.rank = (*value)["rank"].integer();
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

  if (!has_old_categories_) return;
  for (Span& span : trace.spans) {
    if (span.kind == Span::Kind::op)
      span.kind = guess_span_kind(trace.strings[span.name], span.sequence != absent);
  }
}

}  // namespace kprof
