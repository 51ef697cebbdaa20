#include <fmt/format.h>

#include <cmath>

#include "core/units.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

std::string duration_of(double time) {
  return human_duration(std::llround(std::clamp(time, 0.0, static_cast<double>(max_time))));
}

}  // namespace

std::string why_no_prediction(const Job& job) {
  if (job.all().steps == 0) return "no chosen step has work with start times";
  if (job.is_faithful())
    return "the ranks' collectives do not match, as between a pipeline's stages, and the waits in them are "
           "over a tenth of a step";
  return fmt::format(
      "with nothing changed, a replay gives {} for a step that took {}, and is more than {:.0f}% off in {} "
      "of {}. The GPU "
      "idles there for no cause that the trace shows, such as lost records or another process",
      duration_of(job.replayed()), duration_of(job.measured()), 100 * replay_tolerance,
      human_count(job.all().steps - job.kept().steps), counted(job.all().steps, "step", "steps"));
}

std::string bound_sentence(std::string_view opening, double time, const Bottleneck& bottleneck) {
  const std::map<std::string_view, std::string_view> nouns{{"gpu", "the GPU's work"},
                                                           {"host", "the host's work"},
                                                           {"data", "data loading"},
                                                           {"communication", "communication"}};
  if (time < 1 || !nouns.contains(bottleneck.name)) return fmt::format("{} {}.", opening, duration_of(time));
  return fmt::format("{} {}, and {} of its critical path is {}.", opening, duration_of(time),
                     human_share(bottleneck.share), nouns.at(bottleneck.name));
}

std::vector<std::string> replay_notes(const Job& job) {
  if (!job.predicts()) return {fmt::format("Nothing is predicted: {}.", why_no_prediction(job))};
  if (job.has_only_bounds()) return {"A summary is from before replays, so savings are only exposed times."};
  std::string basis = fmt::format("The replay rests on {}", counted(job.steps(), "step", "steps"));
  if (job.joined > 0)
    basis +=
        fmt::format(" in all, with {} joined at their collectives", counted(job.joined, "rank", "ranks"));
  if (const Total left_out = job.all().steps - job.kept().steps; left_out > 0)
    basis += fmt::format(", without {} that it is more than {:.0f}% off in", human_count(left_out),
                         100 * replay_tolerance);
  basis += '.';
  if (job.waits > 0)
    basis += fmt::format(
        " Of {} between streams and of the host, {} inferred.", counted(job.waits, "wait", "waits"),
        job.inferred_waits == 0 ? "none is" : human_share(share_of(job.inferred_waits, job.waits)) + " are");
  std::vector notes{basis};
  if (job.has_lone_collectives)
    notes.emplace_back(
        "With one rank's trace, a collective's time includes its wait for the others, which stay as they "
        "are.");
  if (job.is_rough) notes.push_back(fmt::format("These figures are rough: {}.", why_ranks_are_rough));
  return notes;
}

}  // namespace kprof
