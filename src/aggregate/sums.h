#pragma once

#include <array>
#include <bitset>
#include <string_view>
#include <utility>

#include "aggregate/source.h"
#include "core/merge.h"

namespace kprof {

/// A sum over launches.
struct Sum {
  std::string_view name;  ///< Summaries store it under this.
  Total (*term)(const LaunchRef&);
  bool is_rare = false;  ///< It is 0 for most traces, and then not stored.
};

namespace sum_terms {

using L = const LaunchRef&;

inline Total flops(L l) { return l.cost() ? l.launch().work.flops.value() : 0; }
inline Total bytes(L l) { return l.cost() ? l.launch().work.bytes.value() : 0; }
inline bool has_message(L l) { return l.cost() && l.cost()->message; }
inline Total message(L l) {
  return has_message(l) && l.carries_cost() ? l.cost()->message->bytes.value() : 0;
}
inline Total time_if(bool counts, L l) { return counts ? l.duration() : 0; }
inline Total known(std::int64_t amount) { return std::max<std::int64_t>(amount, 0); }

/// What was measured of a whole call stands on the launches that carry its cost, as its rate does.
inline Total part_of_measured(L l, std::int64_t MeasuredWork::* measured, Count Work::* counted) {
  const Total of_call = l.call_measured().*measured;
  if (of_call <= 0 || !l.cost() || l.cost()->work.*counted == 0) return 0;
  return of_call * (l.launch().work.*counted).value() / (l.cost()->work.*counted).value();
}

// clang-format off
/// A row here is added up, merged and stored, and a column reads it as `totals["name"]`.
inline constexpr auto all = std::to_array<Sum>({
    {"launches", [](L) { return Total{1}; }},
    {"duration", [](L l) { return l.duration(); }},
    {"exposed", [](L l) { return Total{l.launch().exposed}; }},
    {"launch_wait", [](L l) { return Total{l.launch().launch_wait}; }},
    {"tensor_core_duration", [](L l) { return time_if(l.launch().tensor_core == TensorCoreUse::yes, l); }},
    // Of the calls that lost launches or times, modelled or not.
    {"untimed_duration", [](L l) { return time_if(!l.call().is_timed, l); }},

    {"modelled_duration", [](L l) { return time_if(l.cost() != nullptr, l); }},
    {"flops", flops},
    {"bytes", bytes},
    // The parts of those three from calls whose cost or time cannot be true. Rates leave them out.
    {"rateless_duration", [](L l) { return time_if(l.cost() && !l.call().has_rate(), l); }},
    {"rateless_flops", [](L l) { return l.call().has_rate() ? 0 : flops(l); }},
    {"rateless_bytes", [](L l) { return l.call().has_rate() ? 0 : bytes(l); }},

    // The time that the calls with rates, and all calls, have in common with the kernels ahead of them.
    {"rated_overlap", [](L l) { return l.call().has_rate() ? Total{l.launch().overlap} : 0; }},
    {"overlap", [](L l) { return Total{l.launch().overlap}; }},

    // Only if the digest needs slack.
    {"slack", [](L l) { return l.has_slack() ? Total{l.source->slack[l.index]} : 0; }},
    {"launches_with_slack", [](L l) { return Total{l.has_slack() ? 1 : 0}; }},

    // Of the collectives with true times, and of those among them that have a rate.
    {"communication_duration", [](L l) { return time_if(l.call().is_timed && l.launch().family == Family::communication, l); }},
    {"message_duration", [](L l) { return has_message(l) && l.call().has_rate() ? l.duration() - l.launch().overlap : 0; }},
    {"message_bytes", message},
    {"rateless_message_bytes", [](L l) { return l.call().has_rate() ? 0 : message(l); }},

    // From counters. The first two are whole only if the next two count every launch.
    {"measured_flops", [](L l) { return known(l.measured().flops); }, true},
    {"measured_bytes", [](L l) { return known(l.measured().bytes); }, true},
    {"with_measured_flops", [](L l) { return Total{l.measured().flops == absent ? 0 : 1}; }, true},
    {"with_measured_bytes", [](L l) { return Total{l.measured().bytes == absent ? 0 : 1}; }, true},
    {"measured_duration", [](L l) { return time_if(l.activity().measurement != absent, l); }, true},
    // Of the calls that have both a cost and a measurement of all their launches.
    {"compared_flops", [](L l) { return l.call_measured().flops == absent ? 0 : flops(l); }, true},
    {"compared_bytes", [](L l) { return l.call_measured().bytes == absent ? 0 : bytes(l); }, true},
    {"compared_measured_flops", [](L l) { return part_of_measured(l, &MeasuredWork::flops, &Work::flops); }, true},
    {"compared_measured_bytes", [](L l) { return part_of_measured(l, &MeasuredWork::bytes, &Work::bytes); }, true},
});
// clang-format on

}  // namespace sum_terms

/// The name of a sum. A wrong one does not compile.
struct SumName {
  std::size_t index = 0;

  consteval SumName(const char* name) {
    while (sum_terms::all.at(index).name != name) ++index;
  }
};

/// A value for each of those sums.
struct Sums {
  static constexpr std::size_t count = sum_terms::all.size();

  std::array<Total, count> values{};
  std::bitset<count> is_partial;  ///< One of the summaries is older than this sum.

  void add(const LaunchRef& ref) { add(ref, std::make_index_sequence<count>()); }
  void merge(const Sums& other) {
    merge_into(values, other.values);
    is_partial |= other.is_partial;
  }

 private:
  // Unrolled, so that the terms are inlined and share their look-ups.
  template <std::size_t... i>
  void add(const LaunchRef& ref, std::index_sequence<i...> /*indices*/) {
    ((values[i] += std::get<i>(sum_terms::all).term(ref)), ...);
  }
};

}  // namespace kprof
