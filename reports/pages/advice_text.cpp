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
  const WindowSums windows = digest.windows();
  std::size_t number = 0;
  for (const MergedFinding* merged : digest.findings.ranked()) {
    if (++number > most) break;
    const advice::Finding& f = merged->finding;
    std::ostringstream headline;
    print_wrapped(printable(fmt::format(
                      "{}. {}: up to {}{} ({}){}", number, f.title, human_duration(windows.mean_of(f.saving)),
                      digest.has_steps() ? " per step" : "", human_share(share_of(f.saving, windows.length)),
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
