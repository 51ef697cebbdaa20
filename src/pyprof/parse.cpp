#include "pyprof/parse.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "analysis/passes.h"
#include "core/autograd.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/markers/marker.h"
#include "parsers/markers/python_literal.h"

namespace kprof::pyprof {
namespace {

using Texts = std::vector<std::string>;

Texts frames_of(std::string_view marker) {
  const auto is_left_out = [](std::string_view frame) {
    static const auto places = split(
        "/torch/nn/modules/ /torch/nn/functional.py /torch/tensor.py /torch/autograd/__init__.py "
        "/torch/_jit_internal.py /torch/_utils.py /torch/optim/ /apex/optimizers/ /pyprof/nvtx/nvmarker.py",
        ' ');
    return std::ranges::any_of(places, [&](std::string_view place) { return contains(frame, place); });
  };
  Texts frames = stack_frames(marker);
  std::erase_if(frames, is_left_out);
  return frames;
}

/// The ranges around one launch, sorted into PyProf's kinds. Each list is outermost first.
struct Markers {
  Texts layers, frames, descriptions, with_arguments, of_ops, others;
  Texts modules, ops;
  std::string innermost_node;
  std::int64_t sequence = absent;
  std::vector<std::int64_t> other_sequences;
  SpanId owner = absent;  // the span whose kernels `subSeqId` counts

  void add(std::string_view text, SpanId span) {
    const Marker marker = parse_marker(text);
    if (marker.form == Marker::Form::pyprof) {
      with_arguments.emplace_back(text);
      modules.emplace_back(pyprof_field(text, "mod"));
      ops.emplace_back(pyprof_field(text, "op"));
      owner = span;
    } else if (const std::size_t layer = text.find("layer:");
               layer != std::string_view::npos && marker.form != Marker::Form::context) {
      const std::string_view rest = text.substr(text.find(':') + 1);
      layers.emplace_back(rest.substr(0, rest.find(':')));
    } else if (marker.form == Marker::Form::context) {
      if (contains(text, "'strRepr':")) descriptions.emplace_back(text);
      if (contains(text, "'traceMarker':")) frames = frames_of(text);
    } else if (marker.form == Marker::Form::plain && !is_autograd_node(text) && !text.starts_with("aten::")) {
      others.emplace_back(text);
    } else if (!contains(text, "CheckpointFunctionBackward")) {
      of_ops.emplace_back(text);
      add_op(marker, span);
    }
  }

  /// The sequence id is the backward node's, or else the outermost op's. Old versions give 0 to ops without
  /// one.
  void add_op(const Marker& marker, SpanId span) {
    const bool is_node = is_autograd_node(marker.name);
    if (is_node) innermost_node = marker.name;
    if (is_node || (innermost_node.empty() && with_arguments.empty())) owner = span;
    if (marker.sequence == absent || (marker.sequence == 0 && !is_node) || marker.sequence == sequence)
      return;
    if (is_node || sequence == absent) {
      sequence = marker.sequence;
    } else if (std::ranges::count(other_sequences, marker.sequence) == 0) {
      other_sequences.push_back(marker.sequence);
    }
  }

  void name_without_arguments() {
    if (!ops.empty()) return;
    std::string_view node = innermost_node;
    consume_prefix(node, autograd_engine_prefix);
    const auto is_op = [](const std::string& text) { return !is_autograd_node(parse_marker(text).name); };
    const auto op = std::ranges::find_if(of_ops, is_op);
    if (contains(node, "Backward") || (!node.empty() && op == of_ops.end())) {
      ops.emplace_back(node.substr(0, node.rfind("Backward")));
    } else if (op != of_ops.end()) {
      ops.push_back(parse_marker(*op).name);
    } else if (!others.empty()) {
      ops.push_back(others.back());
    }
    modules.assign(ops.size(), "na");
  }
};

Markers markers_around(const Trace& trace, const SpanIndex& spans, Place place) {
  std::vector<SpanId> nest;
  for (SpanId span = spans.innermost(Span::Kind::range, place); span != absent; span = spans.parent(span))
    nest.push_back(span);
  Markers markers;
  for (const SpanId span : std::views::reverse(nest)) markers.add(trace.name_of(span), span);
  markers.name_without_arguments();
  return markers;
}

std::string list_of(const Texts& texts) {
  return fmt::format("[{}]", fmt::join(transformed(texts, python_repr), ", "));
}

std::string line_of(const Trace& trace, const Activity& activity, const Markers& markers, std::int64_t thread,
                    int position) {
  const std::string_view name = trace.strings[activity.name];
  const std::string sequence = markers.sequence == absent ? "" : std::to_string(markers.sequence);
  const std::string transfer =
      activity.kind == Activity::Kind::kernel
          ? ""
          : fmt::format(", 'kind': '{}', 'bytes': {}", name_of(activity.kind), activity.bytes);
  return fmt::format(
      "{{'kShortName': {}, 'kDuration': {}, 'layer': {}, 'trace': {}, 'reprMarkers': {}, 'marker': {}, "
      "'seqMarker': {}, 'seqId': [{}], 'subSeqId': {}, 'altSeqId': [{}], 'dir': '{}', 'mod': {}, 'op': {}, "
      "'tid': {}, 'device': {}, 'stream': {}, 'grid': ({}), 'block': ({}), 'kLongName': {}{}}}\n",
      python_repr(short_name(name)), activity.duration, list_of(markers.layers), list_of(markers.frames),
      list_of(markers.descriptions), list_of(markers.with_arguments), list_of(markers.of_ops), sequence,
      position, fmt::join(markers.other_sequences, ", "), markers.innermost_node.empty() ? "fprop" : "bprop",
      list_of(markers.modules), list_of(markers.ops), thread, activity.device, activity.stream,
      fmt::join(activity.geometry.grid, ", "), fmt::join(activity.geometry.block, ", "), python_repr(name),
      transfer);
}

}  // namespace

std::string short_name(std::string_view kernel) {
  std::string name(kernel.substr(0, kernel.find('<')));
  for (const std::string_view noise : {"void ", "at::", "cuda::", "native::", "(anonymous namespace)::"}) {
    for (std::size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  name.resize(trim_back(std::string_view(name).substr(0, name.find('('))).size());
  std::ranges::replace(name, ' ', '_');
  return name;
}

void write_dict(Trace trace, bool with_copies, std::ostream& out) {
  trace = normalised(std::move(trace));
  const SpanIndex spans(trace);

  SpanId owner = absent;
  int position = 0;
  for (const Activity& activity : trace.activities) {
    if (activity.kind != Activity::Kind::kernel && !with_copies) continue;
    const Place place = trace.record_of(activity) ? place_of(*trace.record_of(activity)) : Place();
    // The ranges around a graph's replay say nothing of its kernels.
    const Markers markers = markers_around(trace, spans, activity.in_graph ? Place() : place);
    position = markers.owner != absent && markers.owner == owner ? position + 1 : 0;
    owner = markers.owner;
    out << line_of(trace, activity, markers, place.thread == absent ? absent : trace.threads[place.thread].id,
                   position);
  }
}

}  // namespace kprof::pyprof
