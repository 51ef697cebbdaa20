#include "reports/printers/printers.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"
#include "reports/tables/schema.h"

namespace kprof {
namespace {

template <auto stream>
void print_at_once(const Table& table, const Screen& /*screen*/, std::ostream& out) {
  stream(out)->finish(table);
}

constexpr auto formats = std::to_array<Format>({
    {"table", ".txt .log", print_terminal, true},
    {"csv", ".csv", print_at_once<csv_stream>, false, csv_stream},
    {"json", ".json", print_at_once<json_stream>, false, json_stream},
    {"markdown", ".md .markdown", print_at_once<markdown_stream>, true, markdown_stream},
    {"html", ".html .htm", print_html, true},
});

std::string format_names() {
  std::string names;
  for (const Format& format : formats) names.append(names.empty() ? "" : ", ").append(format.name);
  return names;
}

}  // namespace

void RowStream::add(const Table& batch) {
  if (!std::exchange(has_head_, true)) print_head(batch);
  print_rows(batch);
  row_count_ += batch.row_count;
}

void RowStream::finish(const Table& last) {
  add(last);
  print_foot(last);
}

std::span<const Format> all_formats() { return formats; }

const Format& find_format(std::string_view name) { return find_named(formats, name, "format", "--format"); }

const Format& format_of_file(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension.empty()) return formats.front();
  for (const Format& format : formats) {
    if (std::ranges::count(split(format.extensions, ' '), extension) > 0) return format;
  }
  throw UsageError("the extension of {} names no format; add --format with one of {}", path.string(),
                   format_names());
}

}  // namespace kprof
