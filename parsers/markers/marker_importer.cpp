#include "parsers/markers/marker_importer.h"

#include <algorithm>

#include "core/autograd.h"
#include "core/text.h"

namespace kprof {
namespace {

bool is_identifier(std::string_view name) {
  return std::ranges::all_of(to_lower(name),
                             [](char c) { return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z'); });
}

}  // namespace

Span::Kind MarkerImporter::kind_of(Marker& marker) {
  if (text_ == MarkerText::kept) return Span::Kind::range;
  if (marker.form == Marker::Form::module) return Span::Kind::module;
  if (marker.form != Marker::Form::plain) {
    if (marker.form == Marker::Form::context) return Span::Kind::frame;
    saw_marked_op_ = true;
    if (marker.form == Marker::Form::pyprof || marker.form == Marker::Form::kprof) return Span::Kind::op;
    return guess_span_kind(marker.name, marker.sequence != absent);
  }
  // Libraries name their ranges in C++ style too ("cub::DeviceRadixSort"), so "::" alone makes no op.
  if (marker.name.starts_with("N5torch8autograd")) marker.name = demangle(marker.name);
  const bool is_node = is_autograd_node(marker.name);
  saw_pytorch_ |= is_node;
  saw_marked_op_ |= marker.name.starts_with("aten::");
  return is_node || marker.name.starts_with("aten::") ? Span::Kind::op : Span::Kind::range;
}

Marker MarkerImporter::marker_of(std::string_view text) const {
  return text_ == MarkerText::kept ? Marker{.name = std::string(text)} : parse_marker(text);
}

void MarkedSpans::set_numbers(std::int64_t sequence, std::int64_t forward_thread) {
  span.sequence = sequence;
  if (forward_thread >= 0 && forward_thread <= INT16_MAX)
    span.forward_thread = static_cast<std::int16_t>(forward_thread);
}

MarkedSpans MarkerImporter::spans_for(Marker marker) {
  if (marker.name.empty()) return {};
  MarkedSpans spans{{.kind = kind_of(marker)}};
  spans.span.name = builder_.name(marker.name);
  const auto decode = [&] { return decode_arguments(marker); };
  spans.span.arguments =
      marker.collective.empty() || marker.argument_text.empty()
          ? builder_.arguments(marker.argument_text, decode)
          : builder_.arguments(std::string(marker.argument_text).append(marker.collective), decode);
  spans.set_numbers(marker.sequence, marker.forward_thread);
  spans.frame = builder_.name(marker.source);
  return spans;
}

void MarkerImporter::add(MarkedSpans spans, ThreadId thread, Timing timing) {
  if (spans.span.name == StringId::empty) return;
  spans.span.thread = thread;
  builder_.add(spans.span, timing);
  if (spans.frame != StringId::empty)
    builder_.add(Span{.name = spans.frame, .thread = thread, .kind = Span::Kind::frame}, timing);
}

void MarkerImporter::add_open(const MarkedSpans& spans, ThreadId thread, Nanoseconds start) {
  const SpanId first = builder_.trace().spans.ids().last;
  add(spans, thread, {start, 0});
  for (const SpanId id : IdRange{first, builder_.trace().spans.ids().last}) open_spans_.push_back(id);
}

void MarkerImporter::add_instant(std::string_view text) { saw_pytorch_ |= text == "__start_profile"; }

void MarkerImporter::finish(Nanoseconds end) {
  Trace& trace = builder_.trace();
  trace.needs_nvtx_markers = true;
  if (!open_spans_.empty()) {
    for (const Span& span : trace.spans) end = std::max(end, span.end);
    for (const ApiCall& call : trace.api_calls) end = std::max(end, call.end);
  }
  for (const SpanId index : open_spans_) {
    trace.spans[index].end = end;
    builder_.note(Anomaly::unclosed_range, trace.name_of(index));
  }
  // The first emit_nvtx wrote bare names ("addmm"). Only the rest of the trace tells them from a user's
  // labels.
  if (saw_pytorch_ && !saw_marked_op_ && text_ == MarkerText::parsed) {
    for (Span& span : trace.spans) {
      if (span.kind == Span::Kind::range && is_identifier(trace.strings[span.name]))
        span.kind = Span::Kind::op;
    }
  }
}

}  // namespace kprof
