#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/trace.h"

namespace kprof {

/// The text of an NVTX range, taken apart.
struct Marker {
  enum class Form : std::uint8_t {
    plain,      ///< Only a name.
    emit_nvtx,  ///< `aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]]`, with any of the fields.
    pyprof,     ///< `{'mod': 'torch', 'op': 'mm', 'args': [...]}`
    context,    ///< PyProf's call stack, named by its last frame, or its nameless module description.
    kprof,      ///< `{"kprof":1,"op":"aten::mm","args":[...]}`
    module,     ///< `{"kprof":1,"module":"GPT.blocks.0"}`
  };

  Form form = Form::plain;
  std::string name;
  std::int64_t sequence = absent;
  std::int64_t forward_thread = absent;
  std::string_view source;         ///< "file:line", or empty.
  std::string_view argument_text;  ///< For `decode_arguments`. Often empty.
  std::string_view collective;     ///< What a recording adds about a collective, as JSON.
};

/// The marker's views last as long as `text`, and until this thread's next call.
Marker parse_marker(std::string_view text);

/// Nothing if the marker's argument text makes no sense.
std::optional<Arguments> decode_arguments(const Marker& marker);

/// The text under `key` in a PyProf marker, found without parsing the rest. Empty if there is none.
std::string_view pyprof_field(std::string_view marker, std::string_view key);

/// The "file:line" frames of a `traceMarker`, outermost first.
std::vector<std::string> stack_frames(std::string_view marker);

/// The ranges in such an NVTX domain repeat the name of the function that was called, and would hide the
/// user's own.
bool is_vendor_library(std::string_view domain);

/// For a RecordFunction whose scope the trace does not give: is it an op, or a label such as
/// "ProfilerStep#3"?
Span::Kind guess_span_kind(std::string_view name, bool has_sequence);

}  // namespace kprof
