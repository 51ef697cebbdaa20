#pragma once

#include <map>
#include <string>
#include <tuple>

#include "advice/advice.h"

namespace kprof::advice {

using TimeByName = std::map<std::string, Total>;

/// Time that a change would do away with.
struct Claim {
  /// Floors are summed in fixed point, so that the order of the terms does not matter.
  static constexpr int floor_bits = 32;

  Choices ids;  ///< Its own, or those of the claims that were pooled into it.
  Total launches = 0;
  Total duration = 0;
  Total exposed = 0;
  Total open_duration = 0;  ///< Of the launches that no earlier finding has.
  Total open_exposed = 0;
  Total floor = 0;  ///< What would remain of that.
  Total idle = 0;   ///< Stalls, and waits for launches.
  TimeByName modules;
  TimeByName sources;
  TimeByName ranges;
  KPROF_FIELDS(ids, launches, duration, exposed, open_duration, open_exposed, floor, idle, modules, sources,
               ranges)
  void add_floor(double ns, Total times = 1);
  /// The part of the open launches' time that would remain.
  double kept() const;
  /// The time above the floor that no other work hides, and the idle time. It tells what is worth a replay.
  Total stake() const;
};

/// Keeps two findings from being about the same time: a launch goes to the first claim that is booked, and a
/// claim is booked if it becomes a finding. Say that a stream runs
///
///     bmm  mul  softmax  bmm  add  gelu
///
/// and the attention rule claims the first four. If that is booked, the rule for chains finds only add → gelu
/// open. If it is too slight to tell, that rule takes mul → softmax as well. Either way the attention's claim
/// is contested, because a later rule asked for its launches. How other claims are booked changes no facts.
class Ledger {
 public:
  explicit Ledger(const Analysis& analysis);

  /// Is any of its launches not booked? Asking contests their claims, so test all else first.
  bool is_open(const Call& call);
  /// Is there launch-bound idle time before it that is not booked? Likewise.
  bool has_open_wait(LaunchId launch);

  /// The ledger knows a claim by its address, so that must not change.
  void claim_launch(Claim& claim, LaunchId launch);
  void claim_call(Claim& claim, const Call& call, double floor_ns = 0);
  void claim_wait(Claim& claim, LaunchId launch);

  /// Completes a claim, once its rule has gathered all.
  void close(Claim& claim, const std::string& id);
  /// Books the closed claims that are among the choices.
  void book(const Choices& choices);
  Choices contested(bool is_booked) const;
  Claimants claimants() const;

 private:
  struct Entry {
    std::string id;
    std::uint32_t number = 0;  // from 1, once it is closed
    bool is_booked = false;
    bool is_contested = false;
    std::map<std::tuple<StringId, StringId, StringId>, Total> places;  // by module, source and range
  };

  static bool contest(Entry* claimant);
  Entry& weigh(const Claim& claim, const Context& place, Total time);

  const Analysis& analysis_;
  std::map<const Claim*, Entry> entries_;
  std::vector<std::string> ids_{""};  // by number
  // The booked claim, or else the latest.
  ByLaunch<Entry*> claimants_;
  ByLaunch<Entry*> wait_claimants_;
};

}  // namespace kprof::advice
