#include "parsers/readers.h"

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/kineto/reader.h"
#include "parsers/ncu/reader.h"
#include "parsers/pyprof_dict.h"
#include "parsers/rocm/rocprof.h"
#include "parsers/rocm/rpd.h"
#include "parsers/snapshot/pickle.h"
#include "parsers/snapshot/snapshot.h"
#include "parsers/sqlite/profilers.h"
#include "parsers/sqlite/recording.h"
#include "parsers/sqlite/stored_trace.h"
#include "parsers/xla/readers.h"

namespace kprof {
namespace {

using File = const TraceFile&;

std::vector<Trace> alone(Trace trace) {
  std::vector<Trace> traces;
  traces.push_back(std::move(trace));
  return traces;
}

// clang-format off
constexpr auto readers = std::to_array<Reader>({
    {"its own recordings", [](File f) { return is_recording(f.input.head()); },
     [](TraceFile& f) { return alone(read_recording(f.plain.value().path(), f.progress)); }},
    {"its exported databases", [](File f) { return is_export(f.input.head()); },
     [](TraceFile& f) { return read_stored_traces(*f.database, f.progress); }},
    // Before the other text, which the program's own output above the header may look like.
    {"Nsight Compute CSV", [](File f) { return !f.database && is_ncu_csv(f.input.head()); },
     [](TraceFile& f) { return alone(read_ncu_csv(f.input)); }},
    {"XLA's xplane.pb", [](File f) { return xla::is_xplane(f.input.head()); },
     [](TraceFile& f) { return alone(xla::read_xplane(f.input)); }},
    {"XLA's JSON trace", [](File f) { return xla::is_json_trace(f.text()); },
     [](TraceFile& f) { return alone(xla::read_json_trace(f.input)); }},
    {"rocprofv3 JSON", [](File f) { return is_rocprof_json(f.text()); },
     [](TraceFile& f) { return read_rocprof_json(f.input); }},
    {"PyTorch memory snapshots", [](File f) { return is_pickle(f.input.head()) || is_json_snapshot(f.text()); },
     [](TraceFile& f) { return alone(is_pickle(f.input.head()) ? read_pickled_snapshot(f.input) : read_json_snapshot(f.input)); }},
    {"PyTorch profiler JSON", [](File f) { return starts_like_json(f.text()) && !f.text().starts_with("{'"); },
     [](TraceFile& f) { return read_kineto(f.input, {.threads = f.threads}); }},
    {"Nsight Systems SQLite", [](File f) { return f.database && is_nsys_export(*f.database); },
     [](TraceFile& f) { return alone(read_nsys(*f.database, f.progress)); }},
    {"nvprof SQLite", [](File f) { return f.database && is_nvprof_export(*f.database); },
     [](TraceFile& f) { return alone(read_nvprof(*f.database, f.progress)); }},
    {"rpd SQLite", [](File f) { return f.database && is_rpd(*f.database); },
     [](TraceFile& f) { return alone(read_rpd(*f.database, f.progress)); }},
    {"rocprofv3 SQLite", [](File f) { return f.database && is_rocpd(*f.database); },
     [](TraceFile& f) { return read_rocpd(*f.database, f.progress); }},
    {"rocprofv3 CSV", [](File f) { return is_rocprof_csv(f.text()); },
     [](TraceFile& f) { return read_rocprof_csv(f.input, f.text(), f.path); }},
    {"PyProf .dict files", [](File f) { return f.text().starts_with("{'"); },
     [](TraceFile& f) { return alone(read_pyprof_dict(f.input)); }},
});
// clang-format on

}  // namespace

std::string_view TraceFile::text() const {
  std::string_view text = input.head();
  consume_prefix(text, utf8_byte_order_mark);
  return trim_front(text);
}

std::span<const Reader> all_readers() { return readers; }

}  // namespace kprof
