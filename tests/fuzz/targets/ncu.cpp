#include <algorithm>

#include "analysis/counters/counter_join.h"
#include "core/error.h"
#include "parsers/ncu/reader.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {

void ncu(std::string_view text) {
  if (!is_ncu_csv(text)) throw Error("it is not Nsight Compute's");
  TextSource first(text);
  const Trace counters = read_ncu_csv(first);
  if (counters.activities.empty()) throw Error("it has no kernels");

  TextSource second(text);
  Analysis analysis = analyse_checked(read_ncu_csv(second));
  CounterJoin join(counters);
  join.see(analysis);
  join.fit();
  join.attach(analysis);
  const bool lacks_some =
      std::ranges::count(analysis.trace.activities, MeasurementId(), &Activity::measurement) > 0;
  expect(lacks_some == (analysis.diagnostics.count(Anomaly::unfitting_counters) > 0),
         "kernels that are left without measurements are told of");
}

}  // namespace kprof::fuzz
