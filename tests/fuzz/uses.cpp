#include "tests/fuzz/uses.h"

#include <sstream>

#include "aggregate/predictions.h"
#include "reports/pages/memory_page.h"
#include "reports/pages/summary.h"
#include "reports/tables/memory_views.h"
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
  for (const View* view : {&advice_view(), &idle_view()})
    find_format("csv").print(view->table(view->schema.query(), digest), {}, out);
  if (const View& path = critical_path_view(); !Job(digest).has_only_bounds())
    print_terminal(path.table(path.schema.query(), digest), {}, out);
  for (const View& view : all_views()) {
    if (view.is_grouped()) print_terminal(view.table(view.schema.query(), digest), {}, out);
  }
  if (digest.memory.devices.empty()) return;
  print_memory(digest, {}, out);
  print_page(memory_page(digest), out);
  for (const View& view : memory_views()) print_terminal(view.table(view.schema.query(), digest), {}, out);
}

}  // namespace kprof::fuzz
