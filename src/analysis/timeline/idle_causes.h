#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "analysis/passes.h"
#include "analysis/steps/steps.h"

namespace kprof {

/// A time in which a device has nothing to do.
struct IdleGap : Interval {
  WindowId window;
  LaunchId next;      ///< The launch that ends it, perhaps in a later window. Absent after the last.
  LaunchId previous;  ///< Absent before the first.
  bool shares_step_with_next = false;
};

/// Finds out what the host was doing while a device was idle. docs/advice.md gives the rules.
///
/// A gap is the host's doing until the next kernel has been launched, and what the host did meanwhile names
/// the cause of each part:
///
///     host   ──[ .item() waits ]──[ next(loader) ]──────────[launch]
///     GPU    [ kernel ]        ·  ·              ·                 ·      [ kernel ]
///                     |  sync  |  |     data     |     launch      |other |
class IdleExplainer {
 public:
  /// It adds to the timeline's windows, stalls and launches.
  IdleExplainer(const CallTable& table, const OpTree& ops, const Steps& steps,
                const std::vector<LostLaunch>& lost, Timeline& timeline);

  /// A device's gaps must come in order.
  void explain(const IdleGap& gap);

 private:
  /// An API call or a range that has a bearing on idle time.
  struct HostEvent : Interval {
    ThreadId thread;
    StringId name;
    ApiCall::Kind kind = ApiCall::Kind::other;
  };
  using HostEvents = std::vector<HostEvent>;  // by start, and without overlaps

  /// What the threads of one process do that launch work. Others prefetch, or watch, and hold nothing up.
  struct Host {
    std::vector<ThreadId> threads;
    HostEvents loading;
    HostEvents waiting;
    HostEvents slow_calls;
  };

  /// Part of a gap: within one event, or between events if that is null.
  struct Part : Interval {
    const HostEvent* event;
  };

  static std::vector<Part> split_by(const HostEvents& events, Interval time);
  void collect_host_events();
  ThreadId thread_of(LaunchId launch) const;
  const Host& host_of(const IdleGap& gap);
  void explain_idle(IdleGap gap, Interval part);
  void explain_late_host(const IdleGap& gap, Interval time);
  void blame_wait(const IdleGap& gap, const Part& part);
  void blame_launching(const IdleGap& gap, Total duration);
  Culprit culprit_of_host_work(const Host& host, Interval time) const;
  Culprit culprit_of_wait(const HostEvent& call) const;
  Culprit culprit_at(Place place, StringId name, ApiCall::Kind kind = ApiCall::Kind::other) const;
  void add(const IdleGap& gap, Use cause, const Culprit& culprit, Total duration, Total host_wait = 0);

  const CallTable& table_;
  const Trace& trace_;
  const OpTree& ops_;
  const Steps& steps_;
  const std::vector<LostLaunch>& lost_;
  Timeline& timeline_;
  std::map<std::int64_t, Host> hosts_;  // by process
  /// Of each call that waits, the time up to which that has been counted.
  std::map<const HostEvent*, Nanoseconds> waits_counted_;
  /// Where in the timeline each window's stalls are, by cause, culprit and source.
  ByWindow<std::map<std::tuple<Use, std::string, std::string>, std::size_t, std::less<>>> stalls_;
};

}  // namespace kprof
