#include "parsers/pyprof_dict.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/autograd.h"
#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "parsers/markers/python_literal.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

Geometry::Extent extent_of(const Literal& literal) {
  Geometry::Extent extent{};
  const IntegerList sizes = literal.integers().value_or(IntegerList());
  for (std::size_t axis = 0; axis < std::min(sizes.size(), extent.size()); ++axis) {
    if (std::in_range<std::uint32_t>(sizes[axis])) extent[axis] = static_cast<std::uint32_t>(sizes[axis]);
  }
  return extent;
}

/// Only `kprof pyprof parse --copies` writes a kind.
Activity::Kind kind_of(const Literal& line) {
  for (const Activity::Kind kind : {Activity::Kind::memcpy, Activity::Kind::memset, Activity::Kind::graph}) {
    if (line["kind"].text() == name_of(kind)) return kind;
  }
  return Activity::Kind::kernel;
}

/// The markers around a kernel, outermost first. PyProf files them by kind, so the nesting has to be
/// restored.
std::vector<std::string> markers_of(const Literal& kernel) {
  std::vector<std::string> markers;
  const auto add_sequence_markers = [&](bool of_autograd_nodes) {
    for (const Literal& marker : kernel["seqMarker"].items()) {
      if (is_autograd_node(parse_marker(marker.text()).name) == of_autograd_nodes)
        markers.emplace_back(marker.text());
    }
  };
  for (const Literal& layer : kernel["layer"].items())
    markers.push_back(fmt::format("layer:{}", layer.text()));
  add_sequence_markers(true);
  if (const Literal::List& frames = kernel["trace"].items(); !frames.empty()) {
    std::string list;
    for (const Literal& frame : frames) list += python_repr(frame.text()) + ",";
    markers.push_back(fmt::format("{{'traceMarker': [{}]}}", list));
  }
  for (const Literal& marker : kernel["marker"].items()) markers.emplace_back(marker.text());
  add_sequence_markers(false);
  return markers;
}

class DictReader {
 public:
  explicit DictReader(const std::function<void(const Literal&)>& see_line) : see_line_(see_line) {}

  void add_line(std::string_view line, bool is_terminated) {
    ++line_number_;
    consume_prefix(line, utf8_byte_order_mark);
    if (trim(line).empty()) return;
    const std::optional<Literal> kernel = parse_python_literal(line);
    if (kernel && (*kernel)["kDuration"].integer()) return add_kernel(*kernel);
    builder_.note(is_terminated ? Anomaly::damaged_text : Anomaly::cut_short,
                  fmt::format("line {}", line_number_));
  }

  Trace finish(std::string_view stream_fault) && {
    close_markers(0);
    markers_.finish();
    if (!stream_fault.empty() && builder_.trace().diagnostics.count(Anomaly::cut_short) == 0) {
      builder_.note(Anomaly::cut_short, stream_fault);
    }
    builder_.trace().vendor = Vendor::nvidia;
    builder_.trace().origin.reset();
    return std::move(builder_).finish();
  }

 private:
  using Identity = std::pair<StringId, Geometry::Extent>;  // a kernel's name and grid

  struct OpenMarker {
    std::string text;
    Nanoseconds start;
  };

  void add_kernel(const Literal& kernel) {
    if (see_line_) see_line_(kernel);
    const std::vector<std::string> markers = markers_of(kernel);
    const ThreadId thread = builder_.thread({absent, kernel["tid"].integer().value_or(absent)});
    const std::string_view long_name = kernel["kLongName"].text();
    const Identity identity{builder_.kernel_name(long_name.empty() ? kernel["kShortName"].text() : long_name),
                            extent_of(kernel["grid"])};
    close_markers(thread == thread_ ? count_shared(kernel, markers, identity) : 0);
    if (open_.size() < markers.size()) first_of_call_ = identity;
    thread_ = thread;
    for (std::size_t i = open_.size(); i < markers.size(); ++i) open_.push_back({markers[i], ++clock_});

    builder_.add(ApiCall{.correlation = line_number_, .thread = thread}, {++clock_, 0});
    builder_.add_untimed({.correlation = line_number_,
                          .device = kernel["device"].integer().value_or(absent),
                          .stream = kernel["stream"].integer().value_or(absent),
                          .bytes = std::max<std::int64_t>(kernel["bytes"].integer().value_or(absent), absent),
                          .geometry = {.grid = identity.second, .block = extent_of(kernel["block"])},
                          .name = identity.first,
                          .kind = kind_of(kernel)},
                         kernel["kDuration"].integer());
  }

  /// How many of the open markers go on around this kernel. Two calls can have equal markers. `subSeqId` does
  /// not always restart between them, so a call also ends when its first kernel comes again; and inside a
  /// backward node old versions give every op the sequence number 0.
  std::size_t count_shared(const Literal& kernel, const std::vector<std::string>& markers,
                           const Identity& identity) const {
    const std::size_t shared =
        std::ranges::mismatch(open_, markers, {}, &OpenMarker::text).in1 - open_.begin();
    if (shared == 0 || shared < markers.size()) return shared;
    if (kernel["subSeqId"].integer() <= 0) return 0;
    if (!kernel["marker"].items().empty()) return identity == first_of_call_ ? 0 : shared;
    const Marker innermost = parse_marker(markers.back());
    const bool is_product = innermost.name.ends_with("mm");
    return innermost.sequence == 0 && (is_product || identity == first_of_call_) ? shared - 1 : shared;
  }

  void close_markers(std::size_t kept) {
    for (; open_.size() > kept; open_.pop_back()) {
      markers_.add_range(open_.back().text, thread_, Timing::between(open_.back().start, ++clock_));
    }
  }

  const std::function<void(const Literal&)>& see_line_;
  Identity first_of_call_;
  TraceBuilder builder_{"PyProf"};
  MarkerImporter markers_{builder_};
  std::vector<OpenMarker> open_;
  ThreadId thread_ = absent;
  Nanoseconds clock_ = 0;
  std::int64_t line_number_ = 0;
};

}  // namespace

Trace read_pyprof_dict(ByteSource& source, const std::function<void(const Literal&)>& see_line) {
  DictReader reader(see_line);
  std::string buffer(64 << 10, '\0');
  std::string line;
  std::size_t line_offset = 0;
  while (const std::size_t count = source.read(buffer)) {
    std::string_view text(buffer.data(), count);
    for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
      reader.add_line(line.append(text.substr(0, end)), true);
      line_offset += line.size() + 1;
      line.clear();
    }
    if (line.append(text).size() > max_record_bytes) throw record_too_long(line_offset);
  }
  reader.add_line(line, false);
  return std::move(reader).finish(source.fault());
}

}  // namespace kprof
