#include "parsers/read_trace.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>

#include "core/error.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/text.h"
#include "parsers/readers.h"
#include "parsers/sqlite/plain_database.h"
#include "parsers/sqlite/profilers.h"
#include "parsers/sqlite/recording.h"
#include "parsers/trace_paths.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

/// Files that hold or stand for a trace, but that kprof does not read as they are.
struct NearMiss {
  std::string_view magic;
  std::string_view explanation;
};

constexpr auto near_misses = std::to_array<NearMiss>({
    {"\x1F\x8B", "it is compressed twice; unpack it once"},
    {"\x28\xB5\x2F\xFD", "it is compressed twice; unpack it once"},
    {"7z\xBC\xAF", "it is a 7-Zip archive; unpack it first"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
    {"\xFD"
     "7zXZ",
     "it is compressed with xz; unpack it first, or use gzip or zstd"},
    {"BZh", "it is compressed with bzip2; unpack it first, or use gzip or zstd"},
    {"kprof summary ", "it is a summary, which only `report` and `diff` read, and only as a plain file"},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
});

std::string shell_word(const std::string& text) {
  const auto is_safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("/._-+", {&c, 1});
  };
  if (std::ranges::all_of(text, is_safe)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

bool is_nsys_report(const fs::path& path, std::string_view head) {
  return head.starts_with("NVIDIA Tegra Profiler Report") || path.extension() == ".nsys-rep" ||
         path.extension() == ".qdrep";
}

bool is_tar_archive(std::string_view head) {
  constexpr std::size_t magic_offset = 257;
  return head.size() > magic_offset && head.substr(magic_offset).starts_with("ustar") &&
         contains(head.substr(0, magic_offset), "\0"sv);
}

[[noreturn]] void refuse(const TraceFile& file) {
  const fs::path& path = file.path;
  const InputStream& input = file.input;
  if (input.head().empty() && !input.fault().empty()) throw FileError("{}", input.fault());
  if (trim(file.text()).empty()) throw FileError("it is empty");
  if (is_nsys_report(path, input.head())) {
    throw FileError(
        "it is an Nsight Systems report, which only nsys can open. Export it with: "
        "nsys export --type sqlite --output {} {}",
        shell_word(fs::path(path).replace_extension(".sqlite")), shell_word(path));
  }
  if (is_tar_archive(input.head())) throw FileError("it is a tar archive; unpack it first");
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
  return !trace.activities.empty() || std::ranges::any_of(trace.spans, is_op);
}

std::vector<Trace> read_any_format(TraceFile file) {
  if (is_sqlite(file.input.head())) {
    file.plain.emplace(file.path, file.input);
    if (!is_recording(file.input.head())) file.database = Database::open_read_only(file.plain->path());
  }
  for (const Reader& reader : all_readers()) {
    if (!reader.recognises(file)) continue;
    std::vector<Trace> traces = reader.read(file);
    if (file.plain && !file.input.fault().empty())
      traces.front().diagnostics.note(Anomaly::cut_short, file.input.fault());
    return traces;
  }
  refuse(file);
}

}  // namespace

std::vector<Trace> read_traces(const fs::path& path, const ReadProgress& progress, unsigned threads) {
  std::vector<Trace> traces = read_any_format({path, progress, threads});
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
  TraceFile file{path, no_progress};
  if (is_nsys_report(path, file.input.head())) refuse(file);
  if (is_sqlite(file.input.head())) {
    const Database database = Database::open_read_only(PlainDatabase(path, file.input).path());
    if (is_nsys_export(database)) return read_nsys(database, {}, MarkerText::kept);
    if (is_nvprof_export(database)) return read_nvprof(database, {}, MarkerText::kept);
  }
  throw FileError("it is no SQLite file of Nsight Systems or nvprof; `kprof report` reads the other formats");
}

}  // namespace kprof
