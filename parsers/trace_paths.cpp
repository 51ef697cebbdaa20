#include "parsers/trace_paths.h"

#include "core/short_paths.h"
#include "core/text.h"

namespace kprof {
namespace {

void shorten_source_lines(Trace& trace, std::span<const std::string> other_files) {
  std::vector<bool> is_seen(trace.strings.size());
  std::vector<StringId> lines;
  std::vector<std::string> files;
  const auto add = [&](StringId line) {
    if (is_seen[static_cast<std::size_t>(line)]) return;
    is_seen[static_cast<std::size_t>(line)] = true;
    lines.push_back(line);
    files.emplace_back(file_of_source(trace.strings[line]));
  };
  for (const Span& span : trace.spans) {
    if (span.kind == Span::Kind::frame) add(span.name);
  }
  for (const Caller& caller : trace.callers) add(caller.source);
  files.insert(files.end(), other_files.begin(), other_files.end());
  const ShortPaths shorten(files);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (is_absolute_path(files[i]))
      trace.strings.replace(lines[i],
                            shorten(files[i]).append(trace.strings[lines[i]].substr(files[i].size())));
  }
}

/// Compilers name a lambda's kernel after its file, and some libraries their ranges.
void shorten_names(StringPool& strings) {
  for (std::size_t i = 0; i < strings.size(); ++i) {
    const auto id = static_cast<StringId>(i);  // NOLINT(*.EnumCastOutOfRange): an open set of ids
    if (!contains(strings[id], "/")) continue;
    if (std::string name = without_folders(strings[id], PathKind::code); name != strings[id])
      strings.replace(id, std::move(name));
  }
}

}  // namespace

void shorten_paths(Trace& trace, std::span<const std::string> other_files) {
  shorten_source_lines(trace, other_files);
  shorten_names(trace.strings);
  Diagnostics diagnostics;
  for (const auto& [anomaly, tally] : trace.diagnostics.tallies())
    diagnostics.note(anomaly, without_folders(tally.first_detail), tally.count);
  trace.diagnostics = std::move(diagnostics);
}

}  // namespace kprof
