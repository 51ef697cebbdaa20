#include "gen/syntax/lexer.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace kprof::gen {
namespace {

constexpr std::size_t max_tokens = 200'000;

constexpr auto keywords = std::to_array<std::string_view>(
    {"alias", "and", "def", "else", "for", "if", "in", "input", "let", "not", "op", "or", "output", "param",
     "require", "stage", "tile", "update", "when"});
constexpr auto symbols = std::to_array<std::string_view>(
    {"..", "//", "<=", ">=", "==", "!=", "<<", ">>", "(", ")", "[", "]", ",", ":",
     "=",  "<",  ">",  "+",  "-",  "*",  "/",  "%",  "|", "&", "^", "~", "@"});

bool starts_name(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::size_t end_of_word(std::string_view text, std::size_t from) {
  while (from < text.size() && (starts_name(text[from]) || is_digit(text[from]))) ++from;
  return from;
}

/// Letters are taken along, so that "3x" is one bad number. The dots of "0..8" are not.
std::size_t length_of_number(std::string_view text) {
  std::size_t end = end_of_word(text, 0);
  if (text.substr(end).starts_with('.') && !text.substr(end).starts_with(".."))
    end = end_of_word(text, end + 1);
  const bool has_exponent = !text.starts_with("0x") && (text[end - 1] == 'e' || text[end - 1] == 'E');
  if (has_exponent && end < text.size() && (text[end] == '-' || text[end] == '+'))
    end = end_of_word(text, end + 1);
  return end;
}

Token next_token(std::string_view rest, Position at) {
  using enum Token::Kind;
  if (is_digit(rest[0])) return {number, rest.substr(0, length_of_number(rest)), at};
  if (starts_name(rest[0])) {
    const std::string_view word = rest.substr(0, end_of_word(rest, 0));
    return {std::ranges::count(keywords, word) > 0 ? keyword : name, word, at};
  }
  if (rest[0] == '"') {
    const std::size_t close = rest.find_first_of("\"\r\n", 1);
    if (close == std::string_view::npos || rest[close] != '"')
      throw SourceError(at, "this quote is not closed");
    return {text, rest.substr(1, close - 1), at};
  }
  for (const std::string_view spelling : symbols) {
    if (rest.starts_with(spelling)) return {symbol, spelling, at};
  }
  std::size_t length = 1;
  while (length < std::min<std::size_t>(rest.size(), 4) && (rest[length] & 0xC0) == 0x80) ++length;
  throw SourceError(at, fmt::format("'{}' has no meaning here", printable(rest.substr(0, length))));
}

}  // namespace

SourceError::SourceError(Position at, std::string_view what)
    : Error("{}{}: {}", at.source->name,
            at.source->is_built_in ? "" : fmt::format(":{}:{}", at.line, at.column), what) {}

std::vector<Token> tokenize(const Source& source) {
  std::string_view rest = source.text;
  Position at{&source};
  std::vector<Token> tokens;
  while (!rest.empty()) {
    if (consume_prefix(rest, "\r\n") || consume_prefix(rest, "\n") || consume_prefix(rest, "\r")) {
      at = {&source, at.line + 1};
      continue;
    }
    std::size_t length = 1;
    if (rest[0] == '#') {
      length = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (!is_space(rest[0])) {
      if (tokens.size() == max_tokens)
        throw SourceError(at, fmt::format("the op has over {} words and symbols", max_tokens));
      const Token& token = tokens.emplace_back(next_token(rest, at));
      length = token.spelling.size() + (token.kind == Token::Kind::text ? 2 : 0);
    }
    rest.remove_prefix(length);
    at.column += static_cast<int>(length);
  }
  tokens.push_back({Token::Kind::end, "", at});
  return tokens;
}

}  // namespace kprof::gen
