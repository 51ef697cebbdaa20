#include "gen/syntax/parser.h"

#include <algorithm>
#include <initializer_list>

namespace kprof::gen {
namespace {

using Kind = Syntax::Kind;
using Words = std::initializer_list<std::string_view>;

constexpr int max_nesting = 200;

Syntax node(Kind kind, const Token& token, auto... parts) {
  Syntax syntax{kind, token.spelling, token.at};
  (syntax.parts.push_back(std::move(parts)), ...);
  return syntax;
}

class Parser {
 public:
  explicit Parser(const Source& source) : tokens_(tokenize(source)) {}

  std::vector<Statement> statements() {
    while (peek().kind != Token::Kind::end) {
      if (!sees({"op", "param", "let", "def", "require", "input", "stage", "output", "update", "alias"}))
        fail("op, param, let, def, require, input, stage, output, update or alias");
      const Token& keyword = take();
      if (keyword.spelling == "param") {
        parameters();
      } else {
        statements_.push_back(statement(keyword));
      }
    }
    return std::move(statements_);
  }

 private:
  /// Bounds the depth of the tree, and so of all recursion over it. A rule takes back what it has added.
  void deepen() {
    if (++nesting_ > max_nesting)
      throw SourceError(peek().at, fmt::format("the expression is over {} levels deep", max_nesting));
  }

  const Token& peek() const { return tokens_[next_]; }
  const Token& take() { return tokens_[next_++]; }
  bool sees(Words words) const {
    return peek().kind != Token::Kind::text && std::ranges::count(words, peek().spelling) > 0;
  }
  bool accept(std::string_view word) { return sees({word}) && (take(), true); }

  [[noreturn]] void fail(std::string_view wanted) const {
    const std::string found =
        peek().kind == Token::Kind::end ? "the end of the file" : fmt::format("'{}'", peek().spelling);
    throw SourceError(peek().at, fmt::format("expected {}, but found {}", wanted, found));
  }
  void expect(std::string_view word) {
    if (!accept(word)) fail(fmt::format("'{}'", word));
  }
  Syntax name() {
    if (peek().kind != Token::Kind::name) fail("a name");
    return node(Kind::name, take());
  }
  Syntax text() {
    if (peek().kind != Token::Kind::text) fail("a text in quotes");
    return node(Kind::text, take());
  }

  void add_item(Syntax (Parser::*item)(), std::vector<Syntax>& items) {
    if (items.size() == max_items)
      throw SourceError(peek().at, fmt::format("a list has over {} items", max_items));
    items.push_back((this->*item)());
  }

  /// Adds items up to `close`, which follows the last one or its comma.
  void items_until(std::string_view close, Syntax (Parser::*item)(), std::vector<Syntax>& items) {
    while (!accept(close)) {
      if (!items.empty() && !accept(",")) fail(fmt::format("',' or '{}'", close));
      if (accept(close)) return;
      add_item(item, items);
    }
  }

  void parameters() {
    std::vector<Syntax> names{name()};
    while (accept(",")) add_item(&Parser::name, names);
    Statement shared{.keyword = "param"};
    if (accept(":")) {
      shared.items.push_back(peek().kind == Token::Kind::text ? text() : name());
      while (shared.items[0].kind == Kind::text && accept("|")) shared.items.push_back(text());
    }
    if (accept("=")) shared.value = expression();
    for (const Syntax& each : names) {
      shared.name = each.word;
      shared.at = each.at;
      statements_.push_back(shared);
    }
  }

  Statement statement(const Token& keyword) {
    Statement result{.keyword = keyword.spelling, .at = peek().at};
    const auto is = [&](Words words) { return std::ranges::count(words, result.keyword) > 0; };
    if (!is({"require"})) result.name = name().word;
    if (is({"op"})) return result;
    if (is({"def", "stage", "output", "update"})) {
      expect(is({"def"}) ? "(" : "[");
      items_until(is({"def"}) ? ")" : "]", is({"def"}) ? &Parser::name : &Parser::axis, result.items);
    }
    if (is({"input", "stage", "output"})) {
      expect(":");
      result.type = postfix();
    }
    while (is({"input", "stage", "output"}) && accept("@")) {
      Syntax& attribute = result.attributes.emplace_back(name());
      if (accept("(")) {
        attribute.parts.push_back(expression());
        expect(")");
      }
    }
    if (!is({"input", "require"})) expect("=");
    if (!is({"input"})) result.value = expression();
    if (is({"require"})) {
      expect(",");
      result.message = text();
    }
    if (accept("when")) result.condition = expression();
    return result;
  }

  Syntax axis() {
    Syntax result = name();
    result.kind = Kind::axis;
    expect("in");
    result.parts = {Syntax(), sum(), Syntax()};
    if (accept("..")) result.parts[0] = std::exchange(result.parts[1], sum());
    if (accept("tile")) result.parts[2] = sum();
    return result;
  }

  Syntax expression() {
    deepen();
    Syntax value = disjunction();
    if (sees({"if"})) {
      const Token& token = take();
      Syntax condition = disjunction();
      expect("else");
      value = node(Kind::conditional, token, std::move(value), std::move(condition), expression());
    }
    --nesting_;
    return value;
  }

  Syntax from_the_left(Words operators, Syntax (Parser::*operand)()) {
    const int outer = nesting_;
    Syntax left = (this->*operand)();
    while (sees(operators)) {
      deepen();
      const Token& token = take();
      left = node(Kind::operation, token, std::move(left), (this->*operand)());
    }
    nesting_ = outer;
    return left;
  }

  Syntax prefixed(Words operators, Syntax (Parser::*operand)()) {
    if (!sees(operators)) return (this->*operand)();
    deepen();
    Syntax result = node(Kind::operation, take());
    result.parts.push_back(prefixed(operators, operand));
    --nesting_;
    return result;
  }

  Syntax disjunction() { return from_the_left({"or"}, &Parser::conjunction); }
  Syntax conjunction() { return from_the_left({"and"}, &Parser::negation); }
  Syntax negation() { return prefixed({"not"}, &Parser::comparison); }
  Syntax bit_or() { return from_the_left({"|"}, &Parser::bit_xor); }
  Syntax bit_xor() { return from_the_left({"^"}, &Parser::bit_and); }
  Syntax bit_and() { return from_the_left({"&"}, &Parser::shift); }
  Syntax shift() { return from_the_left({"<<", ">>"}, &Parser::sum); }
  Syntax sum() { return from_the_left({"+", "-"}, &Parser::product); }
  Syntax product() { return from_the_left({"*", "/", "//", "%"}, &Parser::signed_value); }
  Syntax signed_value() { return prefixed({"-", "~"}, &Parser::postfix); }

  Syntax comparison() {
    Syntax first = bit_or();
    const Words operators{"<", "<=", ">", ">=", "==", "!="};
    if (!sees(operators)) return first;
    Syntax chain = node(Kind::chain, peek(), std::move(first));
    while (sees(operators)) {
      const Token& token = take();
      chain.parts.push_back(node(Kind::operation, token, bit_or()));
    }
    return chain;
  }

  Syntax postfix() {
    const int outer = nesting_;
    Syntax base = primary();
    while (sees({"["})) {
      deepen();
      Syntax result = node(Kind::index, take());
      result.at = base.at;
      if (!sees({":", "]"})) result.parts.push_back(expression());
      if (accept(":")) {
        result.kind = Kind::slice;
        result.parts.resize(1);
        result.parts.push_back(sees({"]"}) ? Syntax() : expression());
        expect("]");
      } else {
        items_until("]", &Parser::expression, result.parts);
      }
      result.parts.insert(result.parts.begin(), std::move(base));
      base = std::move(result);
    }
    nesting_ = outer;
    return base;
  }

  Syntax primary() {
    if (peek().kind == Token::Kind::number) return node(Kind::number, take());
    if (peek().kind == Token::Kind::text) return text();
    if (sees({"["})) {
      Syntax list = node(Kind::list, take());
      items_until("]", &Parser::expression, list.parts);
      return list;
    }
    if (accept("(")) {
      Syntax inner = expression();
      expect(")");
      return inner;
    }
    if (peek().kind != Token::Kind::name) fail("a value");
    Syntax result = name();
    if (!accept("(")) return result;
    result.kind = Kind::call;
    if (!sees({")"})) result.parts.push_back(expression());
    if (!result.parts.empty() && accept("for")) {
      result.kind = Kind::reduction;
      result.parts.push_back(axis());
    }
    items_until(")", result.kind == Kind::call ? &Parser::expression : &Parser::axis, result.parts);
    return result;
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int nesting_ = 0;
  std::vector<Statement> statements_;
};

}  // namespace

std::vector<Statement> parse(const Source& source) { return Parser(source).statements(); }

}  // namespace kprof::gen
