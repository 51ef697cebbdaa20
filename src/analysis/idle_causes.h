#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "analysis/analysis.h"
#include "analysis/op_tree.h"
#include "analysis/steps.h"

namespace kprof {

/// A stretch in which a device has nothing to do.
struct IdleGap {
  Nanoseconds start;
  Nanoseconds end;
  Index window;
  Index next;      ///< The launch that ends the idle time, perhaps in a later window. Absent after the last.
  Index previous;  ///< Absent before the first.
};

/// Finds out what the host was doing while a device was idle. docs/advice.md gives the rules.
class IdleExplainer {
 public:
  IdleExplainer(Analysis& analysis, const OpTree& ops, const Steps& steps);

  /// Adds all of the gap to its window's time and to the stalls. A device's gaps must come in order.
  void explain(const IdleGap& gap);

 private:
  struct Culprit {
    StringId name{};
    StringId module{};
    StringId source{};
    ApiCall::Kind call_kind = ApiCall::Kind::other;
  };
  /// A stretch on a host thread that has a bearing on idle time.
  struct Episode {
    Nanoseconds start;
    Nanoseconds end;
    Index thread;
    StringId name;
    ApiCall::Kind kind = ApiCall::Kind::other;
  };
  using Episodes = std::vector<Episode>;  // by start, and without overlaps
  struct Host {
    std::vector<Index> threads;  // that launch work
    Episodes loading;
    Episodes waiting;
    Episodes slow_calls;
  };

  void collect_episodes();
  Index thread_of(Index launch) const;
  const Host& host_of(const IdleGap& gap);
  void explain_idle(const IdleGap& gap);
  void explain_late_host(const IdleGap& gap, Nanoseconds until);
  void blame_launching(const IdleGap& gap, Total duration);
  void blame_host_work(const IdleGap& gap, Nanoseconds from, Nanoseconds to);
  Culprit culprit_of_call(const Episode& call) const;
  StringId within_range(StringId function, StringId range) const;
  Culprit named_at(Place place, StringId name, ApiCall::Kind kind = ApiCall::Kind::other) const;
  void add(const IdleGap& gap, Use cause, const Culprit& culprit, Total duration);

  Analysis& analysis_;
  const Trace& trace_;
  const OpTree& ops_;
  const Steps& steps_;
  const Nanoseconds end_of_start_up_;
  std::map<std::int64_t, Host> hosts_;  // by process
  std::map<std::tuple<Index, Use, StringId, StringId>, std::size_t> stalls_;

  // A host that had not stopped at its latest sync would now be this much further.
  Total lost_lead_ = 0;
  Culprit latest_sync_;
};

}  // namespace kprof
