#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

// The format of the files in which users describe ops and devices:
//
//     # a comment
//     [name, another name]
//     key = value

namespace kprof {

struct Setting {
  std::string key;  ///< In lower case.
  std::string value;
  int line = 0;
};

struct Section {
  std::vector<std::string> names;
  std::vector<Setting> settings;
  int line = 0;

  /// Null if the section does not set it.
  const Setting* find(std::string_view key) const;
};

/// "my.costs:3: what is wrong"
FileError mistake_at(std::string_view source, int line, std::string_view what);

/// The most names, or rules, that one file may have.
inline constexpr std::size_t max_entries = 10'000;

/// Hands `read` each line, trimmed, that is neither blank nor a comment. Throws FileError, naming `source`
/// and the line, if `read` throws Error.
void for_each_line(std::string_view text, std::string_view source,
                   const std::function<void(std::string_view text, int line)>& read);

/// `keys` are the valid ones, separated by spaces. Throws FileError, naming `source` and the line.
std::vector<Section> parse_settings(std::string_view text, std::string_view source, std::string_view keys);

}  // namespace kprof
