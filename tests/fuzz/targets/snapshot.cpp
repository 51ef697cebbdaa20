#include "parsers/snapshot/snapshot.h"

#include "core/error.h"
#include "export/summary_file.h"
#include "parsers/snapshot/pickle.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {

void snapshot(std::string_view bytes) {
  TextSource source(bytes);
  Trace trace = is_pickle(bytes) ? read_pickled_snapshot(source) : read_json_snapshot(source);
  if (trace.memory.empty()) throw Error("it holds no blocks");
  const Digest digest(summary_file_needs(), {"snapshot", analyse_checked(std::move(trace))});
  for (const DeviceMemory& device : digest.memory.devices) {
    Total live = 0;
    for (const auto& [holder, held] : device.at_peak) live += held.bytes;
    expect(live == device.peak.level.allocated(), "the rows add up to the peak");
  }
  print_reports(digest);
}

}  // namespace kprof::fuzz
