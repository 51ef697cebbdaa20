#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/shape.h"

namespace kprof {

/// An argument whose value the trace does not tell.
struct Unrecorded {
  bool operator==(const Unrecorded&) const = default;
};

/// Python's None, or an undefined tensor.
struct None {
  bool operator==(const None&) const = default;
};

using IntegerList = std::vector<std::int64_t>;
using TensorList = std::vector<Tensor>;

/// Booleans are the integers 0 and 1, also in lists.
using ArgumentValue =
    std::variant<Unrecorded, None, Tensor, TensorList, std::int64_t, double, IntegerList, std::string>;

struct Argument {
  ArgumentValue value;
  std::string keyword;  ///< Empty for a positional argument.

  bool operator==(const Argument&) const = default;
};

struct Arguments {
  std::vector<Argument> items;
  /// True for a call as written in Python, where an argument that is left out has its default.
  /// Otherwise the list is the dispatcher's, and one that is missing is unknown.
  bool omits_defaults = false;

  bool operator==(const Arguments&) const = default;
};

/// One call of an op. It borrows from the trace.
struct OpCall {
  std::string_view name;
  const Arguments* arguments = nullptr;  ///< Null when none were recorded.

  /// Null unless the first argument is a tensor.
  const Tensor* first_tensor() const {
    return arguments && !arguments->items.empty() ? std::get_if<Tensor>(&arguments->items.front().value)
                                                  : nullptr;
  }
};

}  // namespace kprof
