#include "core/error.h"
#include "core/text.h"
#include "parsers/markers/marker_importer.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"

namespace kprof::fuzz {

// Each range lies inside the one before it, and launches a kernel.
void markers(std::string_view text) {
  TraceBuilder builder("markers");
  MarkerImporter importer(builder);
  const ThreadId thread = builder.thread({1, 1});
  const auto end = static_cast<Nanoseconds>(4 * text.size());
  Nanoseconds now = 0;
  for (const std::string_view line : split(text, '\n')) {
    importer.add_range(line, thread, Timing::between(now, end - now));
    builder.add(ApiCall{.correlation = now, .thread = thread}, {now + 1, 0});
    builder.add(Activity{.correlation = now, .name = builder.kernel_name("sgemm")}, {end + now, 1});
    now += 2;
  }
  importer.finish();
  const Analysis analysis = analyse_checked(std::move(builder).finish());
  if (analysis.diagnostics.count(Anomaly::unreadable_arguments) > 0)
    throw Error("a marker's arguments cannot be read");
}

}  // namespace kprof::fuzz
