#include "reports/totals.h"

#include <algorithm>
#include <utility>

namespace kprof {

void Totals::add(const LaunchRef& ref) {
  const Launch& launch = ref.launch();
  const Nanoseconds time = ref.activity().duration;
  ++launches;
  if (std::exchange(last_call_id_, ref.call_id()) != ref.call_id()) ++calls;
  duration += time;
  if (launch.tensor_core == TensorCoreUse::yes) tensor_core_duration += time;
  tensor_core = std::max(tensor_core, launch.tensor_core);

  const Cost* cost = ref.call().cost();
  if (!cost) return;
  has_cost = true;
  modelled_duration += time;
  flops += launch.work.flops.value();
  bytes += launch.work.bytes.value();
  accuracy = std::max(accuracy, cost->accuracy);
}

}  // namespace kprof
