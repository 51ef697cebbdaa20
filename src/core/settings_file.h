#pragma once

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

/// `keys` are the valid ones, separated by spaces. Throws FileError, naming `source` and the line.
std::vector<Section> parse_settings(std::string_view text, std::string_view source, std::string_view keys);

}  // namespace kprof
