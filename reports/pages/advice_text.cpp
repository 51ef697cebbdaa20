#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/text.h"
#include "core/units.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

/// Of a path that is too long, the end tells the most.
std::string innermost_parts(std::string_view path, char separator, std::size_t width) {
  const std::size_t whole = path.size();
  while (display_width(path) >= width && contains(path.substr(1), {&separator, 1}))
    path.remove_prefix(path.find(separator, 1));
  return (path.size() < whole ? "…" : "") + std::string(path);
}

/// ": up to 1.20 ms per step (12.0%); 30.0% with the above"
std::string price_of(const PricedFinding& priced, bool is_first, const Job& job, bool has_steps) {
  constexpr double least_share = 0.001;
  if (!priced.saving) return "";
  const auto share = [&](Total time) { return static_cast<double>(time) / job.replayed(); };
  const std::string_view mark = job.is_rough ? "~" : "";
  std::string text = share(*priced.saving) < least_share
                         ? ": nothing by itself"
                         : fmt::format(": up to {}{}{} ({})", mark, human_duration(*priced.saving),
                                       has_steps ? " per step" : "", human_share(share(*priced.saving)));
  if (is_first || !priced.saving_so_far) return text;
  return fmt::format("{}; {}{} with the above", text, priced.is_partial ? "~" : mark,
                     human_share(share(*priced.saving_so_far)));
}

}  // namespace

std::string change_for(const advice::Finding& finding, const Digest& digest) {
  const RankComparison ranks = compare_ranks(digest);
  return advice::change_for(
      finding, ranks.stragglers.empty() ? "" : name_of(ranks.stragglers.front(), digest), ranks.roles > 0);
}

std::string_view no_advice(const Digest& digest) {
  return digest.windows().time.total() == 0 ? "No advice: that takes GPU work with start times."
                                            : "No advice: no rule finds 2% of the time to save.";
}

void print_advice(const Digest& digest, const Screen& screen, std::size_t most, std::size_t most_in_full,
                  std::ostream& out) {
  constexpr std::size_t indent = 3;
  const std::size_t width = screen.width.value_or(SIZE_MAX);
  const std::size_t room = std::max<std::size_t>(width, 20) - indent - 3;
  const auto print_line = [&](const std::string& line) {
    print_wrapped(printable(std::string(indent, ' ') + line), width, indent, out);
  };
  const Job job(digest);
  std::size_t number = 0;
  for (const PricedFinding& priced : priced_findings(digest, job)) {
    if (++number > most) break;
    const MergedFinding* merged = priced.merged;
    const advice::Finding& f = merged->finding;
    std::ostringstream headline;
    print_wrapped(printable(fmt::format(
                      "{}. {}{}{}", number, f.title, price_of(priced, number == 1, job, digest.has_steps()),
                      merged->files < std::ssize(digest.files)
                          ? fmt::format(", in {} of {} files", merged->files, digest.files.size())
                          : "")),
                  width, indent, headline);
    out << screen.bold(std::string(trim_back(headline.view()))) << '\n';
    if (number <= most_in_full) {
      print_line(f.evidence + '.');
      if (!f.module.empty()) print_line("In " + innermost_parts(f.module, '.', room));
      if (!f.source.empty()) print_line("At " + innermost_parts(f.source, '/', room));
      if (f.module.empty() && f.source.empty() && !f.range.empty()) print_line("In the range " + f.range);
    }
    print_line("→ " + change_for(f, digest) + '.');
  }
}

}  // namespace kprof
