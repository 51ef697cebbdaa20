#pragma once

#include <string_view>
#include <vector>

#include "parsers/markers/marker.h"
#include "parsers/trace_builder.h"

namespace kprof {

/// `kept` makes every marker a range, named by its whole text.
enum class MarkerText : std::uint8_t { parsed, kept };

/// Turns NVTX ranges into a trace's spans.
class MarkerImporter {
 public:
  explicit MarkerImporter(TraceBuilder& builder, MarkerText text = MarkerText::parsed)
      : builder_(builder), text_(text) {}

  void add(Marker marker, Index thread, Timing timing);
  void add_range(std::string_view text, Index thread, Timing timing) { add(marker_of(text), thread, timing); }

  /// A range that the run ended in. It lasts until the end of the trace.
  void add_open(Marker marker, Index thread, Nanoseconds start);
  void add_open_range(std::string_view text, Index thread, Nanoseconds start) {
    add_open(marker_of(text), thread, start);
  }

  void add_instant(std::string_view text);

  /// Call once, after every event of the trace has been added.
  void finish();

 private:
  Marker marker_of(std::string_view text) const;
  Span::Kind kind_of(Marker& marker);

  TraceBuilder& builder_;
  MarkerText text_;
  std::vector<std::size_t> open_spans_;
  bool saw_pytorch_ = false;
  bool saw_marked_op_ = false;
};

}  // namespace kprof
