#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "core/lists.h"
#include "core/statistics.h"
#include "core/units.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

/// "GPU 1", with its process where that has the same number in another, and its file if there are several.
std::string name_of_gpu(const Digest& digest, const Digest::File& file, const Window& window) {
  const bool is_ambiguous = std::ranges::any_of(file.windows, [&](const Window& other) {
    return other.device == window.device && other.process != window.process;
  });
  const auto namesakes = std::ranges::count(digest.files, file.name, &Digest::File::name);
  const std::int64_t process = window.process != absent ? window.process : file.process;
  return fmt::format("{}{}{}", window.device == absent ? "CPU" : fmt::format("GPU {}", window.device),
                     is_ambiguous || namesakes > 1 ? fmt::format(" of process {}", process) : "",
                     namesakes < std::ssize(digest.files)
                         ? " in " + std::filesystem::path(file.name).filename().string()
                         : "");
}

/// "rank 1, rank 4 and rank 5".
std::string names_of(std::span<const RankRecord> ranks, const Digest& digest) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> names;
  for (const RankRecord& rank : ranks.first(std::min(ranks.size(), most_named)))
    names.push_back(name_of(rank, digest));
  if (ranks.size() > most_named) names.push_back(fmt::format("{} more", ranks.size() - most_named));
  return listed(names);
}

std::string spread_of(const Ranks& ranks, const Digest& digest, std::string_view phrase,
                      Total (*figure)(const RankRecord&)) {
  const auto [least, most] = std::ranges::minmax_element(ranks, {}, figure);
  return fmt::format(
      "{} from {} ({}) to {} ({}){}.", phrase, human_duration(figure(*least)), name_of(*least, digest),
      human_duration(figure(*most)), name_of(*most, digest),
      ranks.size() > 2 ? ", median " + human_duration(median(transformed(ranks, figure))) : "");
}

/// What the comparison does not cover, as sentences that each follow a space.
std::string limits_of(const RankComparison& ranks, const Digest& digest) {
  std::string limits;
  if (ranks.roles > 1)
    limits += fmt::format(
        " The ranks fall into {} groups by their number of collectives, and groups are not compared.",
        ranks.roles);
  if (!ranks.without_peers.empty())
    limits += fmt::format(" No other rank has as many collectives as {}, which cannot be judged.",
                          names_of(ranks.without_peers, digest));
  if (std::ssize(ranks.all) < ranks.world_size)
    limits += fmt::format(" Only {} of the {} ranks are here.", ranks.all.size(), ranks.world_size);
  return limits;
}

std::string verdict_on(const RankComparison& ranks, const Digest& digest) {
  const std::string none_named = "No straggler can be named: ";
  const std::string limits = limits_of(ranks, digest);
  const std::string too_short =
      digest.has_steps() ? "that takes more steps in a row." : "the traces have no steps.";
  switch (ranks.verdict) {
    using enum RankVerdict;
    case one_rank: break;
    case no_steps: return none_named + "no two ranks have steps or timed collectives.";
    case several_runs: return "No straggler can be named among the ranks of several runs.";
    case no_collectives: return none_named + "the traces have no collectives that are timed to their end.";
    case no_peers: return none_named + "no two ranks have as many collectives in the same step.";
    case too_few_steps: return none_named + too_short + limits;
    case only_first_step:
      return none_named + too_short +
             " Waiting at a trace's first collective is left out, since ranks do not start together." +
             limits;
    case stragglers: return straggler_line(ranks, digest);
    case one_waits:
      return fmt::format("No rank stands out as late step after step, but {} waits {} per step for others.{}",
                         name_of(ranks.longest_waiting, digest),
                         human_duration(ranks.longest_waiting.exposed_wait()), limits);
    case none_late:
      return limits.empty() ? "No rank keeps the others waiting, step after step."
                            : "None of the ranks that can be compared is late." + limits;
  }
  return {};
}

}  // namespace

std::string name_of(const RankRecord& rank, const Digest& digest) {
  return rank.file->rank ? fmt::format("rank {}", *rank.file->rank)
                         : name_of_gpu(digest, *rank.file, *rank.first_window);
}

std::string straggler_line(const RankComparison& ranks, const Digest& digest) {
  if (ranks.stragglers.empty()) return "";
  const RankRecord& worst = ranks.stragglers.front();
  const Meetings steps = worst.steps();
  const std::string wait = human_duration(worst.lateness());
  const bool has_steps = digest.has_steps();
  const std::string evidence = steps.is_mostly_late() || worst.is_latest_by_far
                                   ? fmt::format("{} per step for it in collectives, in {} of {} steps", wait,
                                                 human_count(steps.late), human_count(steps.count))
                                   : fmt::format("{}{} for it, at collectives all through the {}", wait,
                                                 has_steps ? " per step" : "", has_steps ? "step" : "trace");
  std::string line = fmt::format("Straggler: {}. The others wait {}.", name_of(worst, digest), evidence);
  if (const auto& cause = ranks.cause)
    line += fmt::format(" It {} {} longer than they do.", words_for(cause->use).verb,
                        human_duration(cause->excess));
  if (ranks.stragglers.size() > 1)
    line += fmt::format(" They also wait for {}.", names_of(std::span(ranks.stragglers).subspan(1), digest));
  return line + limits_of(ranks, digest);
}

std::vector<std::string> rank_notes(const RankComparison& ranks, const Digest& digest) {
  if (ranks.verdict == RankVerdict::one_rank) return {};
  if (ranks.verdict == RankVerdict::no_steps) return {verdict_on(ranks, digest)};
  std::vector notes{spread_of(ranks.all, digest, digest.has_steps() ? "Steps take" : "The traces last",
                              [](const RankRecord& rank) { return rank.mean_length(); })};
  if (digest.windows().time.total() > 0)
    notes.push_back(spread_of(ranks.all, digest, "Compute takes",
                              [](const RankRecord& rank) { return rank.mean(Use::compute); }));
  if (ranks.verdict != RankVerdict::several_runs && !has_ranks(digest))
    notes.emplace_back("No file names a rank, so GPUs are compared; --by timeline has their rows.");
  notes.push_back(verdict_on(ranks, digest));
  return notes;
}

}  // namespace kprof
