#pragma once

#include <map>
#include <ostream>
#include <set>
#include <string>

#include "reports/coverage.h"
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
  void add_device(const LaunchRef& ref);
  bool is_host_only() const { return counts_.begin()->first == Activity::Kind::host; }
  std::string title() const;
  std::string overview() const;
  std::string utilisation() const;

  std::vector<std::string> files_;
  std::set<std::string_view> formats_;
  std::map<std::string, int> devices_;  // how many of each model did work
  bool is_synthetic_ = false;

  Totals whole_;
  std::map<Activity::Kind, Total> counts_;
  Total unknown_tensor_core_duration_ = 0;
  Totals in_steps_;
  Grouping families_;
  Grouping ops_;
  Coverage coverage_;
  std::set<std::string> notes_;
};

}  // namespace kprof
