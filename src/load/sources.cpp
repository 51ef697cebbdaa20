#include "load/sources.h"

#include <filesystem>
#include <stdexcept>

#include "core/file.h"
#include "parsers/read_trace.h"

namespace kprof {

namespace fs = std::filesystem;

void fail_for_memory(const fs::path& file, bool is_one_of_many) {
  throw Error(
      "{}: there is not enough memory to read it; {}record fewer steps, or take part of a recording with "
      "--step",
      name_of_input(file),
      is_one_of_many ? "read fewer files at once with --jobs 1 or --memory-limit, " : "");
}

void read_sources(const Input& file, const Knowledge& knowledge, unsigned threads,
                  const ReadProgress& progress, const SourceSink& sink) {
  std::vector<Trace> traces =
      naming_errors(file.path, [&] { return read_traces(file.path, progress, threads); });
  if (sink.preview) sink.preview(traces);
  std::int64_t calls = 0;
  for (Trace& trace : traces) {
    Source source{file.name, naming_errors(file.path, [&] { return analyse(std::move(trace), knowledge); }),
                  calls};
    calls += std::ssize(source.analysis.calls);
    sink.add(source);
  }
}

// From the memory that public traces take, with a margin. Compression shrinks them about 20 times.
std::uint64_t memory_to_read(const fs::path& file) try {
  constexpr std::uint64_t base = 16 << 20;
  if (!fs::is_regular_file(file)) return base;
  std::array<char, 2> head{};
  InputFile(file).read(head);
  const std::string_view magic(head.data(), head.size());
  const std::uint64_t size = fs::file_size(file);
  if (magic == "\x1f\x8b" || magic == "\x28\xb5") return base + 20 * size;
  return base + (magic == "SQ" ? 3 * size : size);
} catch (const std::runtime_error&) {
  return 0;  // reading it will tell why
}

}  // namespace kprof
