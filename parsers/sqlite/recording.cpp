#include "parsers/sqlite/recording.h"

#include <algorithm>

#include "core/step_label.h"
#include "parsers/sqlite/recording_rows.h"
#include "trace/recording_schema.h"

namespace kprof {

bool is_recording(std::string_view head) { return application_id_in(head) == recording::application_id; }

Trace read_recording(const std::filesystem::path& path, const ReadProgress& progress) {
  RecordingSnapshot file(path, progress);
  RecordingRows rows(file);
  Trace& trace = rows.trace();
  trace.diagnostics = outcome_of(file);

  file.scan("raw_calls", RecordingRows::call_columns, {}, [&](const Statement& row, std::int64_t id) {
    rows.add_call(row, timing_in(row), id);
    return true;
  });
  file.scan("raw_launches", RecordingRows::launch_columns,
            [&](const Statement& row) { rows.add_launch(row, timing_in(row)); });
  file.scan("raw_ranges", RecordingRows::range_columns,
            [&](const Statement& row) { rows.add_range(row, timing_in(row)); });
  rows.close_ranges();
  rows.read_dependencies();
  if (file.has("raw_allocations"))
    file.scan("raw_allocations", RecordingRows::allocation_columns,
              [&](const Statement& row) { rows.add_allocation(row); });

  const auto marks_step = [&](const Span& span) {
    return span.kind == Span::Kind::range && step_number(trace.strings[span.name]);
  };
  if (std::ranges::none_of(trace.spans, marks_step)) {
    file.scan("raw_steps", "start, duration, number",
              [&](const Statement& row) { rows.add_step(natural(row, 2), timing_in(row)); });
  }
  trace.diagnostics.merge(file.diagnostics);
  return std::move(rows).finish();
}

}  // namespace kprof
