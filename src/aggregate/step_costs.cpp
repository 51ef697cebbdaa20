#include "aggregate/step_costs.h"

#include <tuple>

#include "core/per_name.h"
#include "ops/kernels/kernel_name.h"
#include "ops/params.h"

namespace kprof {
namespace {

WorkName name_of_work(const LaunchRef& ref, const std::string& kernel) {
  const Call& call = ref.call();
  WorkName name{.op_class = call.has_own_op() ? std::string(call.op_class) : kernel,
                .direction = std::string(name_of(call.context.direction)),
                .module = std::string(ref.text(call.context.module)),
                .family = std::string(name_of(ref.launch().family)),
                .kernel = kernel};
  if (const Cost* cost = call.cost()) {
    name.params = sizes_text(cost->problem);
    name.dtype = name_of(cost->dtype);
  }
  return name;
}

/// Launches of one source that have the same ids have the same name.
auto ids_of_work(const LaunchRef& ref) {
  const Call& call = ref.call();
  return std::tuple(ref.activity().name, call.context.module, call.context.direction, ref.launch().family,
                    call.has_own_op(), call.estimate, static_cast<const void*>(call.op_class.data()));
}

}  // namespace

Total StepCost::duration() const {
  Total sum = 0;
  for (const auto& [step, time] : duration_by_step) sum += time;
  return sum;
}

void StepCosts::add(const Selection& selection) {
  const PerName<std::string> short_names(selection.source.analysis.trace.strings, short_kernel_name);
  std::map<decltype(ids_of_work(LaunchRef())), StepCost*> seen;
  const Call* previous = nullptr;
  for (const LaunchRef& ref : selection.launches) {
    if (!selection.counts_per_step(ref)) continue;
    StepCost*& cost = seen[ids_of_work(ref)];
    if (!cost) cost = &by_name[name_of_work(ref, short_names[ref.activity().name])];
    if (std::exchange(previous, &ref.call()) != &ref.call()) ++cost->calls;
    ++cost->launches;
    cost->duration_by_step[ref.call().step] += ref.duration();
  }
}

}  // namespace kprof
