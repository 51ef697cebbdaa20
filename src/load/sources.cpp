#include "load/sources.h"

#include <filesystem>
#include <stdexcept>

#include "core/file.h"
#include "load/captures.h"
#include "load/counters.h"
#include "load/input_archives.h"
#include "load/stretches.h"
#include "parsers/input/archive_reader.h"
#include "parsers/read_trace.h"
#include "parsers/sqlite/recording.h"
#include "parsers/vendor_reports.h"

namespace kprof {

namespace fs = std::filesystem;

/// A recording of no more than so many stretches is read at once.
constexpr std::int64_t stretches_read_whole = 2;

void fail_for_memory(const fs::path& file, bool is_one_of_many) {
  throw Error(
      "{}: there is not enough memory to read it; {}trace fewer steps, or use kprof record, whose files are "
      "read a few steps at a time (fewer under a lower --memory-limit)",
      name_of_input(file),
      is_one_of_many ? "read fewer files at once with --jobs 1 or --memory-limit, " : "");
}

std::string as_shown(const FileError& error, const Input& file) {
  std::string message = error.what();
  if (!file.archive) return message;
  const std::string real = file.archive->unpacked.folder();
  const std::string shown = name_of_input(file.archive->file.shown);
  for (std::size_t at = 0; (at = message.find(real, at)) != std::string::npos; at += shown.size())
    message.replace(at, real.size(), shown);
  return message;
}

void read_sources(const Input& file, const Reading& reading, const SourceSink& sink) {
  if (!file.fault.empty()) throw UnreadableFile(file.shown, file.fault.c_str());
  const std::int64_t most_rows = stretches_read_whole * stretch_rows(reading.memory_bytes);
  if (const auto recording =
          naming_errors(file, [&] { return LongRecording::open(file.path, most_rows, reading.progress); })) {
    if (!reading.knowledge.counters) return read_stretches(*recording, file, reading, sink);
    const CounterJoin join = counters_fitted_to(file, reading);
    return read_stretches(*recording, file, reading, sink, &join);
  }

  std::vector<Trace> traces =
      naming_errors(file, [&] { return read_traces(file.path, reading.progress, reading.threads); });
  const Captures captures = captures_for(reading.knowledge, file.captures, reading.threads);
  for (Trace& trace : traces)
    trace =
        naming_errors(file, [&] { return with_captures(std::move(trace), captures, reading.knowledge.ops); });
  if (sink.preview) sink.preview(traces);
  std::int64_t calls = 0;
  for (Trace& trace : traces) {
    Source source{file.name,
                  naming_errors(file, [&] { return analyse(std::move(trace), reading.knowledge); }), calls};
    if (reading.knowledge.counters)
      naming_errors(file, [&] { join_counters(*reading.knowledge.counters, source.analysis); });
    calls = source.end_call_id;
    Digest digest(sink.needs, source);
    sink.digested(digest);
    if (sink.add) sink.add(source);
  }
}

// From the memory that public traces take, with a margin. Compression shrinks them about 20 times.
std::uint64_t memory_to_read(const fs::path& file) try {
  constexpr std::uint64_t base = 16 << 20;
  constexpr std::uint64_t most_for_recording = 300 << 20;
  const std::string head = head_of(file);
  const std::uint64_t size = head.empty() ? 0 : fs::file_size(file);
  if (is_recording(head)) return std::min(base + 16 * size, most_for_recording);
  if (head.starts_with("\x1f\x8b") || head.starts_with("\x28\xb5") || is_xz_or_bzip2(head) ||
      exporter_for(file, head))
    return base + 20 * size;
  return base + (head.starts_with("SQ") ? 3 * size : size);
} catch (const std::runtime_error&) {
  return 0;  // reading it will tell why
}

}  // namespace kprof
