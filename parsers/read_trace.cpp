#include "parsers/read_trace.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>

#include "core/error.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/input/archive_reader.h"
#include "parsers/input/unpacked_archive.h"
#include "parsers/readers.h"
#include "parsers/sqlite/plain_database.h"
#include "parsers/sqlite/profilers.h"
#include "parsers/sqlite/recording.h"
#include "parsers/trace_paths.h"
#include "parsers/vendor_reports.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

/// Files that hold or stand for a trace, but that kprof does not read as they are.
struct NearMiss {
  std::string_view magic;
  std::string_view explanation;
};

constexpr std::string_view compressed_twice = "it is compressed twice; unpack it once";

constexpr auto near_misses = std::to_array<NearMiss>({
    {"\x1F\x8B", compressed_twice},
    {"\x28\xB5\x2F\xFD", compressed_twice},
    {"7z\xBC\xAF", "it is a 7-Zip archive; unpack it first"},
    {"kprof summary ", "it is a summary, which only `report` and `diff` read, and only as a plain file"},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
});

[[noreturn]] void refuse(const TraceFile& file) {
  const InputStream& input = file.input;
  if (input.head().empty() && !input.fault().empty()) throw FileError("{}", input.fault());
  if (trim(file.text()).empty()) throw FileError("it is empty");
  if (archive_format(input.head()))
    throw FileError("it is an archive, and one file is needed here; unpack it first");
  if (is_xz_or_bzip2(input.head())) throw FileError("{}", compressed_twice);
  for (const auto& [magic, explanation] : near_misses) {
    if (input.head().starts_with(magic)) throw FileError("{}", explanation);
  }
  const auto names = transformed(all_readers(), &Reader::name);
  throw FileError("it is {}; kprof reads {} and {}",
                  file.database ? "SQLite, but not a trace" : "not a trace",
                  fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

bool holds_work(const Trace& trace) {
  const auto is_op = [](const Span& span) { return span.kind == Span::Kind::op; };
  return !trace.activities.empty() || !trace.memory.empty() || std::ranges::any_of(trace.spans, is_op);
}

/// Calls `read` with the file, or with its export if it is a vendor's report.
auto with_export(TraceFile file, auto read) {
  const Exporter* exporter = exporter_for(file.path, file.input.head());
  if (!exporter) return read(file);
  const ExportedReport report(*exporter, file.path, file.input);
  TraceFile exported{report.path(), file.progress, file.threads};
  return read(exported);
}

std::vector<Trace> read_any_format(TraceFile& file) {
  if (is_sqlite(file.input.head())) {
    file.plain.emplace(file.path, file.input);
    if (!is_recording(file.input.head())) file.database = Database::open_read_only(file.plain->path());
  }
  for (const Reader& reader : all_readers()) {
    if (!reader.recognises(file)) continue;
    std::vector<Trace> traces = reader.read(file);
    if (file.plain && !file.input.fault().empty())
      traces.front().diagnostics.note(Anomaly::cut_short, file.input.fault());
    if (file.plain && file.database && file.input.fault().empty() && file.plain->is_cut_short())
      traces.front().diagnostics.note(Anomaly::cut_short, "within a page");
    return traces;
  }
  refuse(file);
}

Trace read_whole_markers(TraceFile& file) {
  if (is_sqlite(file.input.head())) {
    const Database database = Database::open_read_only(PlainDatabase(file.path, file.input).path());
    if (is_nsys_export(database)) return read_nsys(database, {}, MarkerText::kept);
    if (is_nvprof_export(database)) return read_nvprof(database, {}, MarkerText::kept);
  }
  throw FileError("it is no SQLite file of Nsight Systems or nvprof; `kprof report` reads the other formats");
}

}  // namespace

std::vector<Trace> read_traces(const fs::path& path, const ReadProgress& progress, unsigned threads) {
  std::vector<Trace> traces = with_export({path, progress, threads}, read_any_format);
  for (Trace& trace : traces) shorten_paths(trace);
  if (std::ranges::any_of(traces, holds_work)) {
    std::erase_if(traces, std::not_fn(holds_work));
    return traces;
  }
  const Trace& trace = traces.front();
  std::string causes;
  for (const Warning& warning : trace.diagnostics.warnings("")) causes += "; " + warning.message;
  throw FileError("read as {} output, it holds no kernels and no ops{}", trace.format, causes);
}

Trace read_marker_texts(const fs::path& path) {
  const ReadProgress no_progress;
  return with_export({path, no_progress}, read_whole_markers);
}

}  // namespace kprof
