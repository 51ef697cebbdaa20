#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace kprof::gen {

/// The text of an op, and what to call it in messages.
struct Source {
  std::string name;
  std::string text;
  bool is_built_in = false;
};

/// Both count from 1.
struct Position {
  const Source* source = nullptr;
  int line = 1;
  int column = 1;
};

/// "my.op:3:14: what is wrong". In a built-in op, whose text users have not written, "matmul: what is wrong".
class SourceError : public Error {
 public:
  SourceError(Position at, std::string_view what);
};

struct Token {
  enum class Kind : std::uint8_t { name, keyword, number, text, symbol, end };
  Kind kind = Kind::end;
  std::string_view spelling;  ///< Of a text, without its quotes.
  Position at;
};

/// The last token is `end`. They point into `source`. Throws SourceError.
std::vector<Token> tokenize(const Source& source);

}  // namespace kprof::gen
