#include "reports/printers/printers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr auto formats = std::to_array<Format>({
    {"table", ".txt .log", print_terminal, true},
    {"csv", ".csv", print_csv, false},
    {"json", ".json", print_json, false},
    {"markdown", ".md .markdown", print_markdown, true},
    {"html", ".html .htm", print_html, true},
});

std::string format_names() {
  std::string names;
  for (const Format& format : formats) names.append(names.empty() ? "" : ", ").append(format.name);
  return names;
}

}  // namespace

std::span<const Format> all_formats() { return formats; }

const Format& find_format(std::string_view name) {
  const auto* found = std::ranges::find(formats, to_lower(name), &Format::name);
  if (found == formats.end())
    throw UsageError("there is no format \"{}\"; --format takes {}", name, format_names());
  return *found;
}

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
