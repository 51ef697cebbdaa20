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
  };

  Form form = Form::plain;
  std::string name;
  std::int64_t sequence = absent;
  std::string_view argument_text;  ///< Part of the marker's text, for `decode_arguments`. Often empty.
};

Marker parse_marker(std::string_view text);

/// Nothing if the marker's argument text makes no sense.
std::optional<Arguments> decode_arguments(const Marker& marker);

/// For a RecordFunction whose scope the trace does not give: is it an op, or a label such as
/// "ProfilerStep#3"?
Span::Kind guess_span_kind(std::string_view name, bool has_sequence);

}  // namespace kprof
