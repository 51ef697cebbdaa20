#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "advice/advice.h"
#include "aggregate/source.h"

namespace kprof {

/// Whole numbers from `first` to `last`.
struct NumberRange {
  std::int64_t first;
  std::int64_t last;
};

/// Reads "3", "3-5" or "3-". Throws UsageError, naming `option`.
NumberRange parse_number_range(std::string_view text, std::string_view option);

/// Throws UnknownName.
Phase parse_phase(std::string_view name);

/// The windows that per-step figures rest on: the steady ones that pass the filter, or if there are none, any
/// steps that do.
enum class Basis : std::uint8_t { steady_windows, any_steps };

/// A launch passes if it matches some item of each list that is not empty. Names match in any letter case,
/// with `*` and `?` as wildcards.
struct Filter {
  std::vector<std::string> ops;      ///< The op, its class or its caller, with or without the namespace.
  std::vector<std::string> kernels;  ///< Any part of the name.
  std::vector<std::string> modules;  ///< Any run of whole parts of the path, so children pass too.
  std::vector<std::string> ranges;
  std::vector<std::string> within;  ///< Ranges that were open on any thread of the process at the launch.
  std::vector<Family> families;
  std::vector<NumberRange> steps;
  std::vector<NumberRange> ranks;
  std::vector<NumberRange> devices;
  std::vector<Phase> phases;

  /// Does it ask for anything but ranks, steps, devices and phases?
  bool names_launches() const;
  /// The steps outside which nothing bears on what passes. Empty for all.
  std::vector<NumberRange> needed_steps() const {
    return within.empty() ? steps : std::vector<NumberRange>();
  }
  bool is_empty() const {
    return !names_launches() && steps.empty() && ranks.empty() && devices.empty() && phases.empty();
  }
  /// Is it among `ops` by its own name?
  bool names_op(std::string_view op) const;
  bool allows_rank(std::optional<std::int64_t> rank) const;
  bool allows(const Window& window) const;
  /// The launches that pass, call by call.
  std::vector<LaunchRef> select(const Source& source) const { return select(source, false); }
  /// In order of time, also from one stretch of a recording to the next.
  std::vector<LaunchRef> select_in_order(const Source& source) const;

  /// Of the windows of a whole trace.
  Basis basis_of(std::span<const Window> windows) const;
  /// Do per-step figures rest on this window?
  bool chooses(const Window& window, Basis basis) const;

 private:
  bool allows(Phase phase) const;
  std::vector<LaunchRef> select(const Source& source, bool with_margins) const;
};

/// What only the whole of a trace can decide. A stretch has to guess.
struct Verdicts {
  Basis basis = Basis::steady_windows;
  const advice::Choices* choices = nullptr;  ///< Null to decide by its own figures.
  bool is_replayed = true;                   ///< Of a long recording, only the first stretches are.
};

/// What a filter leaves of a source.
struct Selection {
  const Source& source;
  std::vector<LaunchRef> launches;  ///< Call by call.
  ByWindow<bool> windows;           ///< Whether per-step figures rest on each.
  const advice::Choices* choices;

  Selection(const Source& whole, const Filter& filter, Verdicts verdicts);
  bool counts_per_step(const LaunchRef& ref) const {
    return windows[ref.call().window] && !ref.launch().is_garbled;
  }
};

}  // namespace kprof
