#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <typeindex>
#include <typeinfo>
#include <vector>

#include "aggregate/findings.h"
#include "aggregate/grouping.h"
#include "aggregate/memory.h"
#include "aggregate/module_tree.h"
#include "aggregate/overview.h"
#include "aggregate/provenance.h"
#include "aggregate/replays.h"
#include "aggregate/step_costs.h"

namespace kprof {

/// The parts of a digest that are worked out only if asked for. Each has `add(const Selection&)`, merges by
/// `merge_into`, and has `finish(final_windows)` if it must wait for the end of a trace. The findings and the
/// replays need each other, so the digest calls those by name.
struct DigestParts {
  Overview overview;
  IdleTimes idle;
  Findings findings;
  StepCosts step_costs;
  ModuleTree modules;
  Replays replays;
  Memory memory;
  KPROF_FIELDS(overview, idle, findings, step_costs, modules, replays, memory)
};

using Parts = std::set<std::type_index>;

template <typename... Part>
Parts parts_of() {
  return {typeid(Part)...};
}

/// What a digest is to hold.
struct Needs {
  Parts parts;
  std::map<std::string_view, GroupBy> groupings;
  Filter filter;
  bool has_shares = false;  ///< Of the time of all launches, whatever the filter.
  bool has_slack = false;
  ReplayNeeds replay;

  bool is_empty() const { return parts.empty() && groupings.empty(); }
};

/// What is known of a trace only when all of it has been read.
struct TraceEnd {
  std::span<const Window> windows;  ///< By `LaunchRef::window_number`.
  std::span<const SlowStep> slowest_steps;
  const Diagnostics& diagnostics;
};

/// What a digest keeps of each trace.
struct TraceFacts {
  std::string name;
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;
  std::int64_t process = absent;  ///< The first that launches work. It tells two runs of a rank apart.
  std::set<std::string> devices_without_peaks;
  Provenance provenance;
  Diagnostics diagnostics;
  std::vector<Window> windows;   ///< Those that per-step figures rest on.
  std::vector<Window> left_out;  ///< The others that pass the filter.
  std::vector<SlowStep> slowest_steps;
  KPROF_FIELDS(name, rank, world_size, process, devices_without_peaks, provenance, diagnostics, windows,
               left_out, slowest_steps)
};

/// What any number of traces reduce to. Its size follows their distinct ops and their steps, not their
/// launches. Reports are always made by merging each trace's digest in turn, so it makes no difference where,
/// or when, those were worked out.
///
/// A trace can come in pieces: `add` each to an empty digest, or to several that are then merged in order,
/// and `finish` that. Only then can it be read, or merged with the digests of other traces.
class Digest : public DigestParts {
 public:
  using File = TraceFacts;

  std::vector<File> files;
  Total duration = 0;  ///< Of all launches, whatever the filter.
  std::map<std::string_view, Grouping> groupings;

  /// An empty one.
  explicit Digest(const Needs& needs);
  /// A finished one, of a trace that comes in one piece.
  Digest(const Needs& needs, const Source& source);

  /// The verdicts must be those of the whole trace.
  void add(const Source& piece, Verdicts verdicts);
  void finish(const TraceEnd& end);
  /// `other` holds at least what this one needs.
  void merge(Digest other);

  /// Over the windows of all the files.
  WindowSums windows() const;
  bool has_steps() const;
  /// Is memory all that it knows of, as of snapshots? Then it has that, whatever it needs.
  bool has_only_memory() const;

 private:
  void add_piece(const File& piece);
  bool is_needed(const auto& part) const { return parts_.contains(typeid(part)); }

  Parts parts_;
  Filter filter_;
  bool has_slack_;
  ReplayNeeds replay_needs_;
  std::optional<File> unfinished_;
};

}  // namespace kprof
