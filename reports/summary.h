#pragma once

#include <map>
#include <ostream>
#include <set>
#include <string>

#include "reports/grouping.h"
#include "reports/printers/printers.h"

namespace kprof {

/// The one screen that `kprof report` prints when nothing else is asked for.
class Summary {
 public:
  Summary();

  void add(const Source& source);
  void print(const Screen& screen, std::ostream& out) const;

 private:
  /// Time without a cost, for one cause.
  struct Unexplained {
    Total duration = 0;
    std::map<std::string, Total, std::less<>> by_op;
  };

  void add_unexplained(const LaunchRef& ref);
  std::string title() const;
  std::string overview() const;
  std::vector<std::string> gaps() const;
  std::string advice(Gap gap, const Unexplained& unexplained) const;

  std::vector<std::string> files_;
  std::set<std::string_view> formats_;
  std::map<std::string, int> devices_;  // how many of each model did work
  bool is_synthetic_ = false;

  Totals whole_;
  std::map<Activity::Kind, Total> counts_;
  Total unknown_tensor_core_duration_ = 0;
  Total assumed_duration_ = 0;
  Grouping families_;
  Grouping ops_;
  std::map<Gap, Unexplained> unexplained_;
};

}  // namespace kprof
