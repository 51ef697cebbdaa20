#include "core/settings_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"

namespace kprof {
namespace {

Section read_heading(std::string_view text, int line) {
  if (!consume_suffix(text, "]")) throw Error("a section's name must end with ]");
  Section section{.line = line};
  for (const std::string_view name : split(text, ',')) {
    if (!trim(name).empty()) section.names.emplace_back(trim(name));
  }
  if (section.names.empty()) throw Error("the section has no name");
  return section;
}

void add_setting(std::string_view text, int line, const std::vector<std::string_view>& keys,
                 std::vector<Section>& sections) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw Error("expected [name] or key = value");
  const Setting setting{to_lower(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1))),
                        line};
  if (sections.empty()) throw Error("a setting must come after a [name]");
  if (std::ranges::count(keys, setting.key) == 0)
    throw Error("there is no key \"{}\"; the keys are {}", setting.key, fmt::join(keys, ", "));
  if (sections.back().find(setting.key)) throw Error("{} is set twice", setting.key);
  if (setting.value.empty()) throw Error("{} has no value", setting.key);
  sections.back().settings.push_back(setting);
}

}  // namespace

const Setting* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found == settings.end() ? nullptr : &*found;
}

FileError mistake_at(std::string_view source, int line, std::string_view what) {
  return FileError{"{}:{}: {}", source, line, what};
}

void for_each_line(std::string_view text, std::string_view source,
                   const std::function<void(std::string_view text, int line)>& read) {
  constexpr std::size_t max_line_kib = 64;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(whole.size());
    consume_prefix(text, "\r");
    consume_prefix(text, "\n");
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view before_comment = line.substr(0, line.find('#'));
    try {
      if (line.size() > max_line_kib << 10)
        throw Error("the line is longer than the limit of {} KiB", max_line_kib);
      if (valid_utf8(before_comment) != before_comment)
        throw Error("this is not UTF-8 text; save the file as UTF-8");
      read(line, number);
    } catch (const Error& error) {
      throw mistake_at(source, number, ellipsize(printable(error.what()), 300));
    }
  }
}

std::vector<Section> parse_settings(std::string_view text, std::string_view source, std::string_view keys) {
  const std::vector<std::string_view> valid_keys = split(keys, ' ');
  std::vector<Section> sections;
  std::size_t names = 0;
  for_each_line(text, source, [&](std::string_view content, int line) {
    content = trim(content.substr(0, content.find('#')));
    if (!consume_prefix(content, "[")) return add_setting(content, line, valid_keys, sections);
    names += sections.emplace_back(read_heading(content, line)).names.size();
    if (names > max_entries) throw Error("the file has more names than the limit of {}", max_entries);
  });
  return sections;
}

}  // namespace kprof
