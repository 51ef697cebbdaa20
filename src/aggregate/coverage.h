#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "aggregate/source.h"
#include "core/merge.h"

namespace kprof {

/// How much of the time has a cost, and for the rest why not.
struct Coverage {
  using TimeByOp = std::map<std::string, Total, std::less<>>;

  Total whole = 0;
  Total modelled = 0;
  Total inferred = 0;
  Total inexact = 0;
  std::map<WhyNoCost, TimeByOp> gaps;
  std::map<Excess, Total> above_limit;
  bool has_nvtx_format = false;
  bool has_whole_graphs = false;
  Engine engine = Engine::none;
  bool needs_model = false;  ///< Matrix work lacks a cost, and no configuration was given.
  KPROF_FIELDS(whole, modelled, inferred, inexact, gaps, above_limit, has_nvtx_format, has_whole_graphs,
               engine, needs_model)

  void add(const LaunchRef& ref);
};

/// The names of those that did modelled work.
std::set<std::string> devices_without_peaks(const Source& source);

}  // namespace kprof
