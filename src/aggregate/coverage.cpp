#include "aggregate/coverage.h"

#include <algorithm>
#include <set>

namespace kprof {

void Coverage::add(const LaunchRef& ref) {
  const Call& call = ref.call();
  const Nanoseconds time = ref.activity().duration;
  whole += time;
  has_whole_graphs |= ref.activity().kind == Activity::Kind::graph;
  if (call.attribution == Attribution::inferred) inferred += time;
  if (call.excess != Excess::none) above_limit[call.excess] += time;
  if (const Cost* cost = call.cost()) {
    modelled += time;
    if (cost->accuracy != Accuracy::exact) inexact += time;
    return;
  }
  merge_into(engine, ref.source->analysis.engine);
  needs_model |= !ref.source->analysis.has_model && is_matrix_work(ref.launch().family);
  has_nvtx_format |= ref.trace().needs_nvtx_markers;
  TimeByOp& ops = gaps[std::get<NoCost>(*call.estimate).why];
  const auto op = ops.find(ref.op());
  (op == ops.end() ? ops[std::string(ref.op())] : op->second) += time;
}

std::set<std::string> devices_without_peaks(const Source& source) {
  const Analysis& analysis = source.analysis;
  std::set<std::string> names;
  const auto lacks_peaks = [&](DeviceId device) { return device != absent && !analysis.peaks[device]; };
  if (analysis.is_host_only() || std::ranges::none_of(analysis.launches, lacks_peaks, &Launch::device))
    return names;
  for (const Call& call : source.own_calls()) {
    const DeviceId device = analysis.launches[call.launches.front()].device;
    if (call.cost() && lacks_peaks(device)) names.insert(analysis.trace.devices[device].name);
  }
  return names;
}

}  // namespace kprof
