#pragma once

#include <optional>
#include <ostream>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/predictions.h"
#include "aggregate/stragglers.h"
#include "reports/printers/printers.h"

namespace kprof {

// A digest's figures in words, for the summary, the page and the notes below tables.

/// The words for a use of the wall time.
struct UseWords {
  std::string_view label;     ///< In a list of a step's parts.
  std::string_view noun;      ///< On its own.
  std::string_view activity;  ///< What time is spent on.
  std::string_view verb;      ///< What a late rank does.
  std::string_view rule;      ///< Of the advice on it.
};
const UseWords& words_for(Use use);

/// How long a step takes and where that goes, and which are slow and why.
std::vector<std::string> step_lines(const Digest& digest);

/// A line for each phase of serving, with its tokens, its floor and where its time goes.
std::vector<std::string> serving_lines(const Digest& digest);

/// "93.0% compute, 7.0% idle (6.2% launch-bound)"
std::string parts_of_time(const WindowSums& windows);

/// Names the greatest cause of idle time, if it is a tenth of the time and none of the first `shown`
/// findings has most of it.
std::optional<std::string> untold_stall(const Digest& digest, std::size_t shown);

/// "warm-up step 0, slow step 7 and evaluation", or nothing if per-step figures leave nothing out.
std::string left_out_of_steps(const Digest& digest);

/// How much of the time has a cost.
std::string coverage_headline(const Coverage& coverage);

/// Why the rest has none, and what would fix that. Each begins with a share, in `coverage_indent` columns.
std::vector<std::string> coverage_details(const Overview& overview);

/// Remedies then speak of JAX, not of PyTorch.
bool is_of_xla(const Overview& overview);
inline constexpr std::size_t coverage_indent = 8;

std::string how_to_supply_peaks(std::string_view device);
/// On peaks and filters, in alphabetical order.
std::set<std::string> notes_on(const Overview& overview);

/// "rank 2", or where no file names a rank, "GPU 1".
std::string name_of(const RankRecord& rank, const Digest& digest);

/// Names the stragglers. Empty if there are none.
std::string straggler_line(const RankComparison& ranks, const Digest& digest);
/// The spread between the ranks, and the stragglers or why none is named.
std::vector<std::string> rank_notes(const RankComparison& ranks, const Digest& digest);

/// The findings as paragraphs. Only the first `most` are printed, and only the first `most_in_full` of them
/// with their evidence and place.
void print_advice(const Digest& digest, const Screen& screen, std::size_t most, std::size_t most_in_full,
                  std::ostream& out);

/// What to do about a finding, in the light of all the ranks.
std::string change_for(const advice::Finding& finding, const Digest& digest);

/// A clause, for a job that predicts nothing.
std::string why_no_prediction(const Job& job);
/// `opening` is followed by the step's time and what bounds it.
std::string bound_sentence(std::string_view opening, double time, const Bottleneck& bottleneck);
inline constexpr std::string_view why_ranks_are_rough =
    "some ranks wait for others whose collectives do not match theirs, and those waits are taken to stay";
/// What the replay rests on, and what weakens it.
std::vector<std::string> replay_notes(const Job& job);

/// What to say when there are no findings.
std::string_view no_advice(const Digest& digest);

}  // namespace kprof
