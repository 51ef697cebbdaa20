#include "core/settings_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"

namespace kprof {
namespace {

/// Returns what is wrong with the line, if anything.
std::string read_line(std::string_view text, int line, const std::vector<std::string_view>& keys,
                      std::vector<Section>& sections) {
  if (consume_prefix(text, "[")) {
    if (!consume_suffix(text, "]")) return "a section's name must end with ]";
    Section& section = sections.emplace_back(Section{.line = line});
    for (const std::string_view name : split(text, ',')) {
      if (!trim(name).empty()) section.names.emplace_back(trim(name));
    }
    return section.names.empty() ? "the section has no name" : "";
  }
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return "expected [name] or key = value";
  const Setting setting{to_lower(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1))),
                        line};
  if (sections.empty()) return "a setting must come after a [name]";
  if (std::ranges::count(keys, setting.key) == 0) {
    return fmt::format("there is no key \"{}\"; the keys are {}", setting.key, fmt::join(keys, ", "));
  }
  if (sections.back().find(setting.key)) return fmt::format("{} is set twice", setting.key);
  if (setting.value.empty()) return fmt::format("{} has no value", setting.key);
  sections.back().settings.push_back(setting);
  return "";
}

}  // namespace

const Setting* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found == settings.end() ? nullptr : &*found;
}

FileError mistake_at(std::string_view source, int line, std::string_view what) {
  return FileError{"{}:{}: {}", source, line, what};
}

std::vector<Section> parse_settings(std::string_view text, std::string_view source, std::string_view keys) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw mistake_at(source, 1, "the file is UTF-16; save it as UTF-8");
  consume_prefix(text, utf8_byte_order_mark);
  const std::vector<std::string_view> valid_keys = split(keys, ' ');
  std::vector<Section> sections;
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view whole = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(whole.size());
    consume_prefix(text, "\r");
    consume_prefix(text, "\n");
    const std::string_view content = trim(whole.substr(0, whole.find('#')));
    if (content.empty()) continue;
    if (const std::string fault = read_line(content, line, valid_keys, sections); !fault.empty())
      throw mistake_at(source, line, fault);
  }
  return sections;
}

}  // namespace kprof
