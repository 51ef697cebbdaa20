#include "advice/ledger.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/units.h"

namespace kprof::advice {
namespace {

/// PyTorch puts ranges of its own around each collective, the whole model and each compiled graph.
bool tells_a_place(std::string_view range) {
  return !range.empty() &&
         std::ranges::none_of(std::array{"nccl:", "DistributedDataParallel.", "## Call CompiledFxGraph"},
                              [&](std::string_view start) { return range.starts_with(start); });
}

}  // namespace

void Claim::add_floor(double ns, Total times) {
  floor += times * static_cast<Total>(std::ldexp(std::fmin(ns, static_cast<double>(max_time)), floor_bits));
}

double Claim::kept() const { return std::min(share_of(floor >> floor_bits, open_duration), 1.0); }

Total Claim::stake() const {
  return std::clamp<Total>(open_duration - (floor >> floor_bits), 0, open_exposed) + idle;
}

Ledger::Ledger(const Analysis& analysis)
    : analysis_(analysis), claimants_(analysis.launches.size()), wait_claimants_(analysis.launches.size()) {}

/// True if the time can still be had.
bool Ledger::contest(Entry* claimant) {
  if (claimant) claimant->is_contested = true;
  return !claimant || !claimant->is_booked;
}

bool Ledger::is_open(const Call& call) {
  return std::ranges::any_of(call.launches, [&](LaunchId i) { return contest(claimants_[i]); });
}

bool Ledger::has_open_wait(LaunchId launch) {
  return analysis_.launches[launch].launch_wait != 0 && contest(wait_claimants_[launch]);
}

Ledger::Entry& Ledger::weigh(const Claim& claim, const Context& place, Total time) {
  Entry& entry = entries_[&claim];
  entry.places[{place.module, place.source, place.range}] += time;
  return entry;
}

void Ledger::claim_launch(Claim& claim, LaunchId launch) {
  const Nanoseconds duration = analysis_.trace.activities[launch].duration;
  const Nanoseconds exposed = analysis_.launches[launch].exposed;
  Entry& entry = weigh(claim, analysis_.calls[analysis_.launches[launch].call].context, exposed);
  ++claim.launches;
  claim.duration += duration;
  claim.exposed += exposed;
  if (!contest(claimants_[launch])) return;
  claimants_[launch] = &entry;
  claim.open_duration += duration;
  claim.open_exposed += exposed;
}

void Ledger::claim_call(Claim& claim, const Call& call, double floor_ns) {
  for (const LaunchId i : call.launches) claim_launch(claim, i);
  claim.add_floor(floor_ns);
}

void Ledger::claim_wait(Claim& claim, LaunchId launch) {
  if (!has_open_wait(launch)) return;
  const Launch& waiting = analysis_.launches[launch];
  wait_claimants_[launch] = &weigh(claim, analysis_.calls[waiting.call].context, waiting.launch_wait);
  claim.idle += waiting.launch_wait;
}

void Ledger::close(Claim& claim, const std::string& id) {
  const StringPool& strings = analysis_.trace.strings;
  Entry& entry = entries_[&claim];
  entry.id = id;
  entry.number = static_cast<std::uint32_t>(ids_.size());
  ids_.push_back(id);
  claim.ids = {id};
  for (const auto& [place, time] : entry.places) {
    const auto [module, source, range] = place;
    if (module != StringId::empty) claim.modules[std::string(strings[module])] += time;
    if (source != StringId::empty) claim.sources[std::string(strings[source])] += time;
    if (tells_a_place(strings[range])) claim.ranges[std::string(strings[range])] += time;
  }
}

void Ledger::book(const Choices& choices) {
  for (auto& [claim, entry] : entries_) entry.is_booked = choices.contains(entry.id);
}

Claimants Ledger::claimants() const {
  Claimants result{ids_};
  result.of_launches.reserve(claimants_.size());
  for (const Entry* entry : claimants_) result.of_launches.push_back(entry ? entry->number : 0);
  return result;
}

Choices Ledger::contested(bool is_booked) const {
  Choices ids;
  for (const auto& [claim, entry] : entries_) {
    if (entry.is_contested && entry.is_booked == is_booked) ids.insert(entry.id);
  }
  return ids;
}

}  // namespace kprof::advice
