#pragma once

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/error.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {

/// The member of KernelName that a pattern is searched in.
enum class NamePart : std::uint8_t { function, full };

/// Patterns ignore letter case and match bytes, so that a name that is not UTF-8 is like any other.
inline RE2::Options pattern_options() {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  return options;
}

/// A table from RE2 patterns to values. All its patterns are searched for in one pass over a name.
template <typename Value>
class NameTable {
 public:
  struct Row {
    Value value;
    std::string_view pattern;
    NamePart part = NamePart::function;
  };

  NameTable() = default;
  NameTable(std::initializer_list<Row> rows) {
    for (const Row& row : rows) add(row);
    if (!compile()) throw std::logic_error("a table of kernel names is too large");
  }

  /// Throws Error if the pattern is bad.
  void add(const Row& row) {
    Group& group = groups_[row.part];
    if (std::string fault; group.patterns.Add(row.pattern, &fault) < 0) throw Error("bad pattern: {}", fault);
    group.rows.push_back(size());
    values_.push_back(row.value);
  }

  /// Call once, after the last `add`. False if the patterns exceed RE2's memory budget.
  [[nodiscard]] bool compile() {
    return std::ranges::all_of(groups_, [](auto& entry) { return entry.second.patterns.Compile(); });
  }

  std::size_t size() const { return values_.size(); }

  /// The value of the first row that matches, among those whose value `applies`.
  std::optional<Value> find(const KernelName& name,
                            const std::function<bool(const Value&)>& applies = {}) const {
    std::size_t first = size();
    for (const auto& [part, group] : groups_) {
      std::vector<int> matches;
      group.patterns.Match(part == NamePart::full ? name.full : name.function, &matches);
      for (const int match : matches) {
        if (!applies || applies(values_[group.rows[match]])) first = std::min(first, group.rows[match]);
      }
    }
    return first < size() ? std::optional<Value>(values_[first]) : std::nullopt;
  }

 private:
  struct Group {
    RE2::Set patterns{pattern_options(), RE2::UNANCHORED};
    std::vector<std::size_t> rows;  // of each pattern
  };

  std::map<NamePart, Group> groups_;
  std::vector<Value> values_;
};

}  // namespace kprof
