#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/op_call.h"

namespace kprof {

/// A value as Python's repr() writes it. Tuples are lists, and True and False are 1 and 0.
struct Literal {
  struct Entry;
  using List = std::vector<Literal>;
  using Dict = std::vector<Entry>;

  std::variant<None, std::int64_t, double, std::string, List, Dict> value;

  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&value);
  }

  /// The value under `key`. None if there is none, or if this is no dict.
  const Literal& operator[](std::string_view key) const;

  /// These are empty, or nothing, if the value is of another type.
  std::string_view text() const;
  const List& items() const;
  std::optional<std::int64_t> integer() const;

  /// These also take "7" and 7.0.
  std::optional<std::int64_t> whole_number() const;
  std::optional<IntegerList> integers() const;
};

struct Literal::Entry {
  std::string key;
  Literal value;
};

/// Parses the whole of `text`, and evaluates nothing. JSON is accepted too. Nothing if it is no literal, or
/// if it nests more than 64 deep or has more than `max_json_values`.
std::optional<Literal> parse_python_literal(std::string_view text);

/// `text`, which is UTF-8, as Python's repr() writes a string.
std::string python_repr(std::string_view text);

/// A number, string, None or list of integers as an op's argument. Anything else is Unrecorded.
ArgumentValue scalar_argument(const Literal& literal);

}  // namespace kprof
