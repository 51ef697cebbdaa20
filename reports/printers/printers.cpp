#include "reports/printers/printers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"
#include "reports/tables/schema.h"

namespace kprof {
namespace {

template <PrintBatch print_batch>
void print_at_once(const Table& table, const Screen& /*screen*/, std::ostream& out) {
  RowStream stream{out};
  print_batch(table, true, stream);
}

constexpr auto formats = std::to_array<Format>({
    {"table", ".txt .log", print_terminal, true},
    {"csv", ".csv", print_at_once<print_csv>, false, print_csv},
    {"json", ".json", print_at_once<print_json>, false, print_json},
    {"markdown", ".md .markdown", print_at_once<print_markdown>, true, print_markdown},
    {"html", ".html .htm", print_html, true},
});

}  // namespace

std::span<const Format> all_formats() { return formats; }

const Format& find_format(std::string_view name) { return find_named(formats, name, "format", "--format"); }

const Format& format_of_file(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension.empty()) return formats.front();
  for (const Format& format : formats) {
    if (std::ranges::count(split(format.extensions, ' '), extension) > 0) return format;
  }
  throw UsageError("the extension of {} names no format; add --format with one of {}", path.string(),
                   fmt::join(transformed(formats, &Format::name), ", "));
}

}  // namespace kprof
