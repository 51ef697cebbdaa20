#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace kprof::gen {

/// Collects C++ text, and indents it by the braces at the ends of lines.
class Code {
 public:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add(fmt::format(format, std::forward<Args>(args)...));
  }
  /// Any number of lines.
  void add(std::string_view lines);

  /// Adds a file of the generator's runtime, and first those that it includes. None is added twice.
  void paste(std::string_view path);

  const std::string& text() const { return text_; }
  /// Returns the text so far, and starts anew.
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  std::size_t depth_ = 0;
  std::set<std::string, std::less<>> pasted_;
};

}  // namespace kprof::gen
