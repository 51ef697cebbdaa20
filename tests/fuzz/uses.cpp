#include "tests/fuzz/uses.h"

#include <sstream>

#include "reports/advice_views.h"
#include "reports/report.h"
#include "reports/summary.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {

Analysis analyse_checked(Trace trace) {
  static const Knowledge knowledge;
  const std::size_t launches = trace.activities.size();
  Total unaccounted = 0;
  for (const Activity& activity : trace.activities) unaccounted += activity.duration;

  Analysis analysis = analyse(std::move(trace), knowledge);
  for (const Call& call : analysis.calls) unaccounted -= call.duration;
  expect(launches == 0 || (analysis.launches.size() == launches && unaccounted == 0), "nothing is lost");
  return analysis;
}

void print_reports(const Digest& digest) {
  std::ostringstream out;
  print_summary(digest, {.width = 100}, out);
  print_csv(list_advice(digest).table(), {}, out);
  print_csv(list_idle(digest).table(), {}, out);
  for (const View& view : all_views()) {
    if (view.is_grouped()) print_terminal(table_of({&view, parse_columns(view, "all")}, digest), {}, out);
  }
}

}  // namespace kprof::fuzz
