#pragma once

#include <string_view>

#include "tests/gen/ptx/module.h"

namespace kprof::ptx {

/// Cuts PTX into words, strings and signs. An instruction's name with its modifiers is one word.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { take(); }

  /// Empty at the end.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  bool is_at_number() const;
  /// An integer, or the bits of a float.
  Bits number();

 private:
  void skip_blanks();

  std::string_view rest_;
  std::string_view token_ = "start";
  int line_ = 1;
};

}  // namespace kprof::ptx
