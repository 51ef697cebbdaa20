#include "parsers/markers/python_literal.h"

#include <algorithm>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/whole_number.h"

namespace kprof {
namespace {

constexpr int max_depth = 64;

/// Recursive descent. Each function consumes what it recognises from `rest_`, and says whether it succeeded.
class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  std::optional<Literal> parse_whole() {
    Literal literal;
    if (!parse(literal, 0) || !trim(rest_).empty()) return std::nullopt;
    return literal;
  }

 private:
  bool consume(std::string_view token) {
    rest_ = trim_front(rest_);
    return consume_prefix(rest_, token);
  }

  bool parse(Literal& out, int depth) {
    if (depth > max_depth || ++values_ > max_json_values) return false;
    if (consume("[")) return parse_list(out.value.emplace<Literal::List>(), "]", depth);
    if (consume("(")) return parse_list(out.value.emplace<Literal::List>(), ")", depth);
    if (consume("{")) return parse_dict(out.value.emplace<Literal::Dict>(), depth);
    if (at_string()) return parse_string(out.value.emplace<std::string>());
    return parse_word(out);
  }

  template <typename ParseItem>
  bool parse_items(std::string_view closer, ParseItem parse_item) {
    while (!consume(closer)) {
      if (!parse_item()) return false;
      if (!consume(",")) return consume(closer);
    }
    return true;
  }

  bool parse_list(Literal::List& list, std::string_view closer, int depth) {
    return parse_items(closer, [&] { return parse(list.emplace_back(), depth + 1); });
  }

  bool parse_dict(Literal::Dict& dict, int depth) {
    return parse_items("}", [&] {
      Literal::Entry& entry = dict.emplace_back();
      return at_string() && parse_string(entry.key) && consume(":") && parse(entry.value, depth + 1);
    });
  }

  bool at_string() {
    if (rest_.starts_with("u'") || rest_.starts_with("u\"")) rest_.remove_prefix(1);  // Python 2
    return rest_.starts_with('\'') || rest_.starts_with('"');
  }

  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool parse_string(std::string& out) {
    const char quote = take();
    while (!rest_.empty()) {
      const char c = take();
      if (c == quote) return true;
      if (c != '\\') {
        out += c;
      } else if (rest_.empty() || !parse_escape(out)) {
        return false;
      }
    }
    return false;
  }

  bool parse_escape(std::string& out) {
    switch (const char c = take()) {
      case 'n': out += '\n'; return true;
      case 'r': out += '\r'; return true;
      case 't': out += '\t'; return true;
      case 'x': return parse_code_point(out, 2);
      case 'u': return parse_code_point(out, 4);
      case 'U': return parse_code_point(out, 8);
      case '\\':
      case '/':
      case '\'':
      case '"': out += c; return true;
      default: out += {'\\', c}; return true;
    }
  }

  bool parse_code_point(std::string& out, std::size_t digits) {
    std::uint32_t code_point = 0;
    const std::string_view hex = rest_.substr(0, digits);
    if (hex.size() < digits || std::from_chars(hex.begin(), hex.end(), code_point, 16).ptr != hex.end())
      return false;
    rest_.remove_prefix(digits);
    out += encode_utf8(code_point);
    return true;
  }

  bool parse_word(Literal& out) {
    std::string_view word = rest_.substr(0, rest_.find_first_of(",:)]} \t\r\n"));
    rest_.remove_prefix(word.size());
    if (word == "None" || word == "null") return true;
    if (word == "True" || word == "true") word = "1";
    if (word == "False" || word == "false") word = "0";
    consume_suffix(word, "L");  // Python 2
    if (const auto integer = parse_number<std::int64_t>(word)) {
      out.value = *integer;
      return true;
    }
    const auto real = parse_number<double>(word);
    if (real) out.value = *real;
    return real.has_value();
  }

  std::string_view rest_;
  std::size_t values_ = 0;
};

}  // namespace

const Literal& Literal::operator[](std::string_view key) const {
  static const Literal none;
  const Dict* dict = get_if<Dict>();
  if (!dict) return none;
  const auto entry = std::ranges::find(*dict, key, &Entry::key);
  return entry == dict->end() ? none : entry->value;
}

std::string_view Literal::text() const {
  const auto* string = get_if<std::string>();
  return string ? *string : std::string_view();
}

const Literal::List& Literal::items() const {
  static const List empty;
  const List* list = get_if<List>();
  return list ? *list : empty;
}

std::optional<std::int64_t> Literal::integer() const {
  const auto* number = get_if<std::int64_t>();
  return number ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> Literal::whole_number() const {
  if (const auto* real = get_if<double>()) return kprof::whole_number(*real);
  return integer() ? integer() : parse_whole_number(text());
}

std::optional<IntegerList> Literal::integers() const {
  if (!get_if<List>()) return std::nullopt;
  IntegerList numbers;
  for (const Literal& item : items()) {
    const std::optional<std::int64_t> number = item.whole_number();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<Literal> parse_python_literal(std::string_view text) {
  return LiteralParser(text).parse_whole();
}

std::string python_repr(std::string_view text) {
  const char quote = contains(text, "'") && !contains(text, "\"") ? '"' : '\'';
  std::string escaped;
  for (const char c : text) escaped.append(c == quote || c == '\\' ? "\\" : "").append(1, c);
  return quote + printable(escaped) + quote;
}

ArgumentValue scalar_argument(const Literal& literal) {
  if (literal.get_if<None>()) return None{};
  if (const auto integer = literal.integer()) return *integer;
  if (const auto* real = literal.get_if<double>()) return *real;
  if (const auto* text = literal.get_if<std::string>()) return *text;
  if (auto integers = literal.integers()) return std::move(*integers);
  return Unrecorded{};
}

}  // namespace kprof
