#include "reports/stragglers.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "core/statistics.h"
#include "core/units.h"

namespace kprof {
namespace {

/// A rank is late for a step if the median rank waits this share of the step for it.
constexpr double late_share = 0.02;

struct Record {
  std::string name;
  WindowSums windows;
  Total compared = 0;
  Total late = 0;
  Total wait = 0;
  Total lateness = 0;

  Total mean(Use use) const { return windows.time[use] / windows.count; }
  Total mean_length() const { return windows.length / windows.count; }
  Total mean_lateness() const { return compared == 0 ? 0 : lateness / compared; }
  bool is_straggler() const { return compared > 0 && 4 * late >= 3 * compared; }
};
using Records = std::map<std::int64_t, Record>;

bool has_ranks(const Digest& digest) {
  return std::ranges::any_of(digest.files, [](const Digest::File& file) { return file.rank.has_value(); });
}

/// "GPU 1", with its process where that has the same number in another, and its file if there are several.
std::string name_of_gpu(const Digest& digest, const Digest::File& file, const Window& window) {
  const bool is_ambiguous = std::ranges::any_of(file.windows, [&](const Window& other) {
    return other.device == window.device && other.process != window.process;
  });
  return fmt::format(
      "GPU {}{}{}", window.device, is_ambiguous ? fmt::format(" of process {}", window.process) : "",
      digest.files.size() > 1 ? " in " + std::filesystem::path(file.name).filename().string() : "");
}

/// One step, as each rank saw it.
using Peers = std::vector<std::pair<std::int64_t, const Window*>>;

void compare(const Peers& peers, Records& records) {
  if (std::ranges::all_of(peers, [&](const auto& peer) { return peer.first == peers.front().first; })) return;
  std::vector<Total> times;
  for (const auto& [rank, window] : peers) times.push_back(window->collective_duration);
  const Total least = std::ranges::min(times);
  const Total usual = median(times);
  for (const auto& [rank, window] : peers) {
    Record& record = records[rank];
    const Total lateness = usual - window->collective_duration;
    ++record.compared;
    record.wait += window->collective_duration - least;
    record.lateness += std::max<Total>(lateness, 0);
    if (share_of(lateness, window->length) >= late_share) ++record.late;
  }
}

/// Ranks with as many collectives in a step are taken to have the same role in it.
Records compare_steps(const Digest& digest) {
  const bool is_by_rank = has_ranks(digest);
  Records records;
  std::map<std::tuple<const Digest::File*, std::int64_t, std::int64_t>, std::int64_t> gpus;
  std::map<std::pair<std::int64_t, Total>, Peers> peers;
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.windows) {
      if (is_by_rank ? !file.rank : window.collectives == 0) continue;
      const std::int64_t rank =
          file.rank ? *file.rank
                    : gpus.try_emplace({&file, window.process, window.device}, gpus.size()).first->second;
      Record& record = records[rank];
      if (record.name.empty())
        record.name = is_by_rank ? fmt::format("rank {}", rank) : name_of_gpu(digest, file, window);
      record.windows.merge({.count = 1, .length = window.length, .time = window.time});
      if (window.collectives > 0) peers[{window.step, window.collectives}].emplace_back(rank, &window);
    }
  }
  for (const auto& [step, group] : peers) compare(group, records);
  return records;
}

template <typename Figure>
std::string spread_of(const Records& records, std::string_view name, Figure figure) {
  std::vector<Total> values;
  for (const auto& [rank, record] : records) values.push_back(figure(record));
  const auto [least, most] =
      std::ranges::minmax_element(records, {}, [&](const auto& entry) { return figure(entry.second); });
  return fmt::format("{} from {} ({}) to {} ({}){}.", name, human_duration(figure(least->second)),
                     least->second.name, human_duration(figure(most->second)), most->second.name,
                     values.size() > 2 ? ", median " + human_duration(median(values)) : "");
}

/// What the rank spends most time on beyond the median of the others, if that explains much of its lateness.
std::string likely_cause(const Records& records, std::int64_t straggler) {
  constexpr auto phrases =
      std::to_array<std::pair<Use, std::string_view>>({{Use::compute, "computes"},
                                                       {Use::copy, "copies"},
                                                       {Use::launch, "waits for launches"},
                                                       {Use::sync, "idles at syncs"},
                                                       {Use::data, "waits for data"},
                                                       {Use::host, "waits for other host work"}});
  const Record& late = records.at(straggler);
  Total greatest = late.mean_lateness() / 4;
  std::string cause;
  for (const auto& [use, phrase] : phrases) {
    std::vector<Total> others;
    for (const auto& [rank, record] : records) {
      if (rank != straggler) others.push_back(record.mean(use));
    }
    const Total excess = late.mean(use) - median(others);
    if (excess <= greatest) continue;
    greatest = excess;
    cause = fmt::format(" It {} {} longer than they do.", phrase, human_duration(excess));
  }
  return cause;
}

/// Profilers do not start at the same moment on all ranks, which can make any rank late for a single step.
std::string verdict_on(std::int64_t rank, const Records& records, bool has_steps) {
  const Record& record = records.at(rank);
  const auto more =
      std::ranges::count_if(records, [](const auto& entry) { return entry.second.is_straggler(); }) - 1;
  const std::string wait = human_duration(record.mean_lateness());
  const std::string claim =
      record.compared > 1
          ? fmt::format(
                "Straggler: {}. The others wait {} per step for it in collectives, in {} of {} steps.",
                record.name, wait, human_count(record.late), human_count(record.compared))
          : fmt::format("Possible straggler: {}. The others wait {} for it in collectives, but {}.",
                        record.name, wait,
                        has_steps ? "there is only one step to go by" : "without steps that may be start-up");
  return claim + likely_cause(records, rank) +
         (more > 0 ? fmt::format(" {} late too.", counted(more, "other rank is", "other ranks are")) : "");
}

}  // namespace

RankComparison compare_ranks(const Digest& digest) {
  const Records records = compare_steps(digest);
  RankComparison result;
  if (records.size() < 2) return result;
  result.notes = {spread_of(records, "Steps take", [](const Record& r) { return r.mean_length(); }),
                  spread_of(records, "Compute takes", [](const Record& r) { return r.mean(Use::compute); })};
  if (std::ranges::any_of(digest.files, [](const Digest::File& f) {
        return f.diagnostics.count(Anomaly::repeated_rank) > 0;
      })) {
    result.notes.emplace_back("No straggler can be named among the ranks of several runs.");
    return result;
  }
  const bool is_by_rank = has_ranks(digest);
  if (!is_by_rank)
    result.notes.emplace_back("No file names a rank, so GPUs are compared; --by timeline has their rows.");
  for (const auto& [rank, record] : records) {
    if (record.compared == 0) continue;
    result.has_peers = true;
    if (is_by_rank)
      result.standings[rank] = {record.wait / record.compared, record.mean_lateness(), record.is_straggler()};
  }
  if (!result.has_peers) {
    result.notes.emplace_back(
        "No straggler can be named: no two ranks have as many collectives in the same step.");
    return result;
  }
  const std::int64_t world =
      std::ranges::max_element(digest.files, {}, &Digest::File::world_size)->world_size;
  const std::string missing = std::ssize(records) < world
                                  ? fmt::format(" Only {} of the {} ranks are here.", records.size(), world)
                                  : "";
  const auto& [rank, worst] = *std::ranges::max_element(records, {}, [](const auto& entry) {
    return std::pair(entry.second.is_straggler(), entry.second.mean_lateness());
  });
  if (worst.is_straggler()) {
    if (worst.compared > 1) result.straggler = worst.name;
    result.verdict = verdict_on(rank, records, digest.has_steps()) + missing;
  }
  result.notes.push_back(result.verdict.empty()
                             ? "No rank keeps the others waiting, step after step." + missing
                             : result.verdict);
  return result;
}

}  // namespace kprof
