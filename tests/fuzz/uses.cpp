#include "tests/fuzz/uses.h"

#include <sstream>

#include "reports/advice_views.h"
#include "reports/report.h"
#include "reports/summary.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {
namespace {

std::vector<Query> grouped_queries() {
  std::vector<Query> queries;
  for (const View& view : all_views()) {
    if (view.is_grouped()) queries.push_back({&view, parse_columns(view, "all")});
  }
  return queries;
}

}  // namespace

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
  static const std::vector<Query> queries = grouped_queries();
  for (const Query& query : queries) print_terminal(table_of(query, digest), {}, out);
}

}  // namespace kprof::fuzz
