#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/units.h"
#include "reports/tables/table.h"

namespace kprof {

/// Safe to print on a terminal. An empty cell is "-".
std::string human_text(const Cell& cell, const Heading& heading);
std::string human_text(const Cell& cell, const Heading& heading, Accuracy accuracy);

std::string human_text(const Table& table, std::size_t row, std::size_t column);

/// What the marks in a table mean. An efficiency over 1 has one too, since it is never plain success.
class Legend {
 public:
  explicit Legend(const Table& table = {}) { add(table); }
  void add(const Table& table);
  std::vector<std::string> lines() const;

 private:
  bool has_excess_ = false;
  std::set<Accuracy> accuracies_;
};

/// The message, after the name of its file if it has one.
std::string human_text(const Warning& warning);

}  // namespace kprof
