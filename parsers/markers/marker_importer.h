#pragma once

#include <string_view>
#include <vector>

#include "parsers/markers/marker.h"
#include "parsers/trace_builder.h"

namespace kprof {

/// `kept` makes every marker a range, named by its whole text.
enum class MarkerText : std::uint8_t { parsed, kept };

/// What a marker stands for, still without a thread and times. One without a name stands for nothing.
struct MarkedSpans {
  Span span;
  StringId frame{};  ///< Its source line, which gets a span of its own.

  void set_numbers(std::int64_t sequence, std::int64_t forward_thread);
};

/// Turns NVTX ranges into a trace's spans.
class MarkerImporter {
 public:
  explicit MarkerImporter(TraceBuilder& builder, MarkerText text = MarkerText::parsed)
      : builder_(builder), text_(text) {}

  MarkedSpans spans_for(Marker marker);
  void add(MarkedSpans spans, ThreadId thread, Timing timing);
  void add(Marker marker, ThreadId thread, Timing timing) {
    add(spans_for(std::move(marker)), thread, timing);
  }
  void add_range(std::string_view text, ThreadId thread, Timing timing) {
    add(marker_of(text), thread, timing);
  }

  /// A range that the run ended in. It lasts until the end of the trace.
  void add_open(const MarkedSpans& spans, ThreadId thread, Nanoseconds start);
  void add_open_range(std::string_view text, ThreadId thread, Nanoseconds start) {
    add_open(spans_for(marker_of(text)), thread, start);
  }

  void add_instant(std::string_view text);

  /// Call once, after every event of the trace has been added. The trace lasts at least until `end`.
  void finish(Nanoseconds end = -max_time);

 private:
  Marker marker_of(std::string_view text) const;
  Span::Kind kind_of(Marker& marker);

  TraceBuilder& builder_;
  MarkerText text_;
  std::vector<SpanId> open_spans_;
  bool saw_pytorch_ = false;
  bool saw_marked_op_ = false;
};

}  // namespace kprof
