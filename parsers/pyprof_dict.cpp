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
  for (const Literal& marker : kernel["marker"].items()) markers.emplace_back(marker.text());
  add_sequence_markers(false);
  return markers;
}

class DictReader {
 public:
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
  struct OpenMarker {
    std::string text;
    Nanoseconds start;
  };

  void add_kernel(const Literal& kernel) {
    const std::vector<std::string> markers = markers_of(kernel);
    const Index thread = builder_.thread({absent, kernel["tid"].integer().value_or(absent)});
    close_markers(thread == thread_ ? count_shared(kernel, markers) : 0);
    thread_ = thread;
    for (std::size_t i = open_.size(); i < markers.size(); ++i) open_.push_back({markers[i], ++clock_});

    builder_.add(ApiCall{.correlation = line_number_, .thread = thread}, {++clock_, 0});
    const std::string_view long_name = kernel["kLongName"].text();
    builder_.add_untimed(
        {.correlation = line_number_,
         .device = kernel["device"].integer().value_or(absent),
         .stream = kernel["stream"].integer().value_or(absent),
         .geometry = {.grid = extent_of(kernel["grid"]), .block = extent_of(kernel["block"])},
         .name = builder_.kernel_name(long_name.empty() ? kernel["kShortName"].text() : long_name)},
        kernel["kDuration"].integer());
  }

  /// How many of the open markers go on around this kernel. Two calls can have equal markers: `subSeqId`
  /// restarts with a new call, except inside a backward node, whose ops all have sequence number 0.
  std::size_t count_shared(const Literal& kernel, const std::vector<std::string>& markers) const {
    const std::size_t shared =
        std::ranges::mismatch(open_, markers, {}, &OpenMarker::text).in1 - open_.begin();
    if (shared == 0 || shared < markers.size()) return shared;
    if (kernel["subSeqId"].integer() <= 0) return 0;
    return parse_marker(markers.back()).sequence == 0 && kernel["marker"].items().empty() ? shared - 1
                                                                                          : shared;
  }

  void close_markers(std::size_t kept) {
    for (; open_.size() > kept; open_.pop_back()) {
      markers_.add_range(open_.back().text, thread_, Timing::between(open_.back().start, ++clock_));
    }
  }

  TraceBuilder builder_{"PyProf"};
  MarkerImporter markers_{builder_};
  std::vector<OpenMarker> open_;
  Index thread_ = absent;
  Nanoseconds clock_ = 0;
  std::int64_t line_number_ = 0;
};

}  // namespace

Trace read_pyprof_dict(ByteSource& source) {
  DictReader reader;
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
