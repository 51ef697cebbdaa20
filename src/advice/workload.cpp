#include "advice/workload.h"

#include <algorithm>

#include "core/text.h"
#include "ops/kernels/kernel_name.h"

namespace kprof::advice {
namespace {

constexpr std::size_t label_width = 48;

std::string label_of_op(std::string_view op) {
  consume_prefix(op, "aten::");
  return ellipsize(op, label_width);
}

std::string label_of_kernel(std::string_view kernel) {
  return ellipsize(short_kernel_name(kernel), label_width);
}

}  // namespace

/// "FullyShardedDataParallel.forward" is left out: it holds the model's work too.
Wrapper fsdp_hook_in(std::string_view range) {
  if (range.starts_with("FSDP::")) return Wrapper::fsdp2;
  return range.starts_with("FullyShardedDataParallel._") ? Wrapper::fsdp1 : Wrapper::none;
}

Workload::Workload(const Analysis& analysis, const ByWindow<bool>& windows)
    : analysis_(analysis),
      windows_(windows),
      op_labels_(analysis.trace.strings, label_of_op),
      kernel_labels_(analysis.trace.strings, label_of_kernel) {
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t>, std::vector<const Call*>> streams;
  for (const Call& call : analysis.calls) {
    const Activity& main = activity(main_launch(call));
    if (!call.is_timed) continue;
    streams[{main.process, main.device, main.stream}].push_back(&call);
    if (is_chosen(call.window)) calls_.push_back(&call);
  }
  for (auto& [key, stream] : streams) streams_.push_back(std::move(stream));
  find_fsdp_hooks();
}

void Workload::find_fsdp_hooks() {
  const PerName<Wrapper> wrappers(analysis_.trace.strings, fsdp_hook_in);
  std::vector<const Span*> hooks;
  for (const Span& span : analysis_.trace.spans) {
    if (wrappers[span.name] != Wrapper::none) hooks.push_back(&span);
  }
  std::ranges::sort(hooks, {},
                    [](const Span* hook) { return std::tuple(hook->thread, hook->start, -hook->end); });
  for (const Span* hook : hooks) {
    const std::pair end(hook->thread, hook->end);
    if (fsdp_hooks_.empty() || fsdp_hooks_.rbegin()->first < end)
      fsdp_hooks_[end] = {hook->start, wrappers[hook->name]};
  }
}

std::vector<const Stall*> Workload::stalls(Use cause) const {
  std::vector<const Stall*> found;
  for (const Stall& stall : analysis_.stalls) {
    if (stall.cause == cause && is_chosen(stall.window)) found.push_back(&stall);
  }
  return found;
}

Wrapper Workload::fsdp_around(const Call& call) const {
  const auto hook = fsdp_hooks_.lower_bound({call.place.thread, call.place.time});
  if (hook == fsdp_hooks_.end() || hook->first.first != call.place.thread) return Wrapper::none;
  const auto [start, wrapper] = hook->second;
  return start <= call.place.time ? wrapper : Wrapper::none;
}

std::string Workload::label(const Call& call) const {
  return call.has_own_op() ? op_labels_[call.op_name] : kernel_labels_[activity(main_launch(call)).name];
}

void Workload::offer(std::optional<Example>& example, const Call& call, double weight,
                     std::int64_t size) const {
  const decltype(Example::rank) rank(weight, -size, -activity(call.launches.front()).start.value_or(0));
  if (example && rank <= example->rank) return;
  const Activity& main = activity(main_launch(call));
  const DeviceId device = launch(main_launch(call)).device;
  example = Example{.rank = rank,
                    .label = label(call),
                    .caller = std::string(text(call.caller)),
                    .kernel = std::string(text(main.name)),
                    .family = family(call),
                    .blocks = blocks_in(main.geometry.grid),
                    .in_graph = main.in_graph,
                    .has_roofline = call.roofline.has_value(),
                    .features = device_features(analysis_, device),
                    .peaks = analysis_.peaks[device],
                    .multiprocessors = analysis_.trace.devices[device].resources.multiprocessors};
  if (call.cost()) example->cost = std::make_shared<Cost>(*call.cost());
  example->rate.add(call);
}

DeviceFeatures device_features(const Analysis& analysis, DeviceId device, bool kernels_imply_tensor_cores) {
  const Device& gpu = analysis.trace.devices[device];
  return features_of(gpu.name, gpu.architecture, analysis.peaks[device], kernels_imply_tensor_cores);
}

double least_time(const Call& call) {
  return std::max(call.roofline ? call.roofline->limit_ns() : 0, kernel_start_ns);
}

bool runs_well(const Call& call) {
  constexpr double good_efficiency = 0.6;
  return call.roofline &&
         call.roofline->limit_ns() >= good_efficiency * static_cast<double>(call.running_time());
}

}  // namespace kprof::advice
