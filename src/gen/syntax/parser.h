#pragma once

#include "gen/syntax/lexer.h"

namespace kprof::gen {

/// Of a list, the axes of a tensor, or the arguments of a function.
inline constexpr std::size_t max_items = 64;

/// An expression as it was written.
struct Syntax {
  enum class Kind : std::uint8_t {
    absent,
    number,
    text,
    name,
    list,         ///< [parts]
    call,         ///< word(parts)
    index,        ///< part0[the other parts]
    slice,        ///< part0[part1:part2]
    operation,    ///< word part0, or part0 word part1
    chain,        ///< part0, compared in turn by the other parts: operations that hold their right sides
    conditional,  ///< part0 if part1 else part2
    reduction,    ///< word(part0 for the other parts)
    axis,         ///< word in part0..part1 tile part2
  };
  Kind kind = Kind::absent;
  std::string_view word;
  Position at;
  std::vector<Syntax> parts;

  explicit operator bool() const { return kind != Kind::absent; }
};

struct Statement {
  std::string_view keyword;
  std::string_view name;
  Position at;
  std::vector<Syntax> items;  ///< A tensor's axes, a function's parameters, or a parameter's kind or choices.
  Syntax type;                ///< For an input, with its shape: `dtype[m, k]`.
  Syntax value;
  Syntax message;  ///< Of a `require`.
  std::vector<Syntax> attributes;
  Syntax condition;  ///< After `when`.

  Syntax subject() const { return {Syntax::Kind::name, name, at}; }
};

/// The grammar is in docs/generator.md. The result points into `source`. Throws SourceError.
std::vector<Statement> parse(const Source& source);

}  // namespace kprof::gen
