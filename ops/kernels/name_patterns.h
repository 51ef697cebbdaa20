#pragma once

#include <re2/re2.h>
#include <re2/set.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ops/kernels/kernel_name.h"

namespace kprof {

/// The member of KernelName that a pattern is searched in.
enum class NamePart : std::uint8_t { function, full };

/// Patterns ignore letter case and match bytes, so that a name that is not UTF-8 is like any other.
RE2::Options pattern_options();

/// A list of RE2 patterns that are all searched for in one pass over a name.
class NamePatterns {
 public:
  /// Returns what is wrong with `pattern`, if anything.
  [[nodiscard]] std::optional<std::string> add(NamePart part, std::string_view pattern);

  /// Call once, after the last `add`. False if the patterns exceed RE2's memory budget.
  [[nodiscard]] bool compile();

  /// The positions in the list of those that match, in rising order.
  std::vector<std::size_t> matches(const KernelName& name) const;

 private:
  struct Group {
    RE2::Set set{pattern_options(), RE2::UNANCHORED};
    std::vector<std::size_t> positions;
  };

  std::array<Group, 2> groups_;  // by NamePart
  std::size_t size_ = 0;
};

/// A fixed table from patterns to values, in which the first row that matches decides.
template <typename Value>
class NameTable {
 public:
  struct Row {
    Value value;
    std::string_view pattern;
    NamePart part = NamePart::function;
  };

  NameTable(std::initializer_list<Row> rows) {
    for (const Row& row : rows) {
      if (const auto fault = patterns_.add(row.part, row.pattern)) throw std::logic_error(*fault);
      values_.push_back(row.value);
    }
    if (!patterns_.compile()) throw std::logic_error("a table of kernel names is too large");
  }

  std::optional<Value> find(const KernelName& name) const {
    const std::vector<std::size_t> rows = patterns_.matches(name);
    if (rows.empty()) return std::nullopt;
    return values_[rows.front()];
  }

 private:
  NamePatterns patterns_;
  std::vector<Value> values_;
};

}  // namespace kprof
