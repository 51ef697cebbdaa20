#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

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

}  // namespace kprof
