#pragma once

#include <fmt/core.h>
#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kprof {

/// A fault that the user can mend. Its message is shown as it stands; any other exception is a bug in kprof.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A file that cannot be read, understood or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A wrong command line.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A word that is none of the names that it could be. The nearest of them is suggested.
class UnknownName : public UsageError {
 public:
  std::string word;
  std::vector<std::string> candidates;

  template <typename Names, typename... Args>
  UnknownName(std::string_view wrong, const Names& names, fmt::format_string<Args...> format, Args&&... args)
      : UsageError(format, std::forward<Args>(args)...),
        word(wrong),
        candidates(names.begin(), names.end()) {}
};

}  // namespace kprof
