#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/model/layer_match.h"
#include "analysis/model/role_calls.h"
#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "core/error.h"
#include "core/lists.h"

namespace kprof {
namespace {

using Job = LayerKernel::Job;
using Verdict = std::variant<LayerMatch, std::string>;

class ModelPass {
 public:
  ModelPass(const CallTable& table, const ModelConfig& model, const PeaksByDevice& peaks)
      : table_(table), trace_(table.trace), model_(model), peaks_(peaks) {}

  ForwardPass pass_of(const std::vector<LaunchId>& kernels, std::int64_t tokens) const {
    const DeviceId device = table_.launches[kernels.front()].device;
    return {transformed(kernels, [&](LaunchId id) { return kernel_of(id); }), tokens,
            trace_.devices[device].resources.multiprocessors,
            peaks_[device] ? &peaks_[device]->peaks : nullptr};
  }

  /// Steps with the same kernels and tokens are matched once.
  const Verdict& verdict_on(const std::vector<LaunchId>& kernels, const ForwardPass& pass) {
    const auto names = transformed(kernels, [&](LaunchId id) { return trace_.activities[id].name; });
    return cached(verdicts_, {names, pass.tokens}, [&] { return best_match(pass); });
  }

 private:
  ForwardPass::Kernel kernel_of(LaunchId id) const {
    const Activity& activity = trace_.activities[id];
    const Launch& launch = table_.launches[id];
    const auto [x, y, z] = activity.geometry.grid;
    // A third axis is a split of the sum, or a batch.
    ForwardPass::Kernel kernel{kinds_[activity.name], activity.duration, z == 1 ? std::int64_t{x} * y : 0};
    const Cost* cost = table_.call_of(id).cost();
    if (!cost || launch.work.flops == 0) return kernel;
    if (kernel.kind.job == Job::unknown && launch.family == Family::gemm) kernel.kind.job = Job::product;
    if (kernel.kind.job == Job::unknown && launch.family == Family::attention)
      kernel.kind.job = Job::attention;
    if (!cost->is_routed) kernel.shapes = std::get_if<Gemm>(&cost->problem);
    return kernel;
  }

  /// A layer that is split over GPUs adds up its results. The job's GPUs may also hold several replicas.
  std::vector<std::int64_t> likely_gpus(const ForwardPass& pass) const {
    const auto sums =
        std::ranges::count(pass.kernels, Job::all_reduce, [](const auto& each) { return each.kind.job; });
    constexpr std::int64_t most = 64;
    std::vector<std::int64_t> counts;
    for (std::int64_t count = most; count > 1; --count) {
      if (trace_.world_size > 1 ? trace_.world_size % count == 0 : (count & (count - 1)) == 0)
        counts.push_back(count);
    }
    return sums >= std::ssize(model_.layers) ? counts : std::vector<std::int64_t>{1};
  }

  /// The most GPUs that fit are taken, if the trace tells how many the job has.
  Verdict best_match(const ForwardPass& pass) {
    std::optional<Verdict> best;
    for (const Deployment& each : LayerPlan::deployments(model_, likely_gpus(pass))) {
      const LayerPlan& plan =
          plans_.try_emplace({each.gpus, each.absorbs, each.fuses_shared_expert}, model_, each).first->second;
      Verdict verdict = match_layers(pass, plan);
      const auto* match = std::get_if<LayerMatch>(&verdict);
      const auto* rival = best ? std::get_if<LayerMatch>(&*best) : nullptr;
      if (rival && rival->plan->deployment().gpus != each.gpus) {
        if (match && trace_.world_size <= 1)
          return "the trace does not tell over how many GPUs a layer is split";
      } else if (!best || (match && (!rival || match->misfit < rival->misfit))) {
        best = std::move(verdict);
      }
    }
    return best.value_or(
        fmt::format("{} heads cannot be split over {} GPUs", model_.heads, trace_.world_size));
  }

  const CallTable& table_;
  const Trace& trace_;
  const ModelConfig& model_;
  const PeaksByDevice& peaks_;
  const PerName<LayerKernel> kinds_{trace_.strings, layer_kernel};
  std::map<std::tuple<std::int64_t, bool, bool>, LayerPlan> plans_;
  std::map<std::pair<std::vector<StringId>, std::int64_t>, Verdict> verdicts_;
};

/// The kernels of each step of an engine on each device, in order of time.
std::vector<std::pair<const Step*, std::vector<LaunchId>>> kernels_by_step(const CallTable& table,
                                                                           const Steps& steps) {
  std::vector<std::pair<const Step*, std::vector<LaunchId>>> all;
  std::map<std::pair<const Step*, std::int64_t>, std::size_t> places;
  for (const LaunchId id : table.launches.ids()) {
    const Call& call = table.call_of(id);
    const Activity& activity = table.trace.activities[id];
    if (!call.batch || activity.kind != Activity::Kind::kernel) continue;
    const Step* step = steps.at({table.thread_of(call), call.place.time});
    const auto [place, is_new] = places.try_emplace({step, activity.device}, all.size());
    if (is_new) all.emplace_back(step, std::vector<LaunchId>());
    all[place->second].second.push_back(id);
  }
  return all;
}

}  // namespace

CallTable with_model_costs(CallTable table, const Steps& steps, const ModelConfig& model,
                           const PeaksByDevice& peaks, Additions additions) try {
  if (table.is_host_only() || table.launches.empty()) return table;
  ModelPass pass(table, model, peaks);
  RoleCalls calls(table, additions);
  std::size_t fitting = 0;
  std::map<std::string, std::int64_t> misfits;
  const auto passes = kernels_by_step(table, steps);
  for (const auto& [step, kernels] : passes) {
    const std::int64_t tokens = step->batch.tokens().value_or(0);
    if (tokens <= 0 || tokens > INT32_MAX) {
      ++misfits["the trace does not tell how many tokens a step has"];
      continue;
    }
    const ForwardPass forward = pass.pass_of(kernels, tokens);
    const Verdict& verdict = pass.verdict_on(kernels, forward);
    if (const auto* match = std::get_if<LayerMatch>(&verdict)) {
      calls.add(kernels, forward, *match);
      ++fitting;
    } else {
      ++misfits[std::get<std::string>(verdict)];
    }
  }
  if (passes.empty())
    throw FileError(
        "--model needs the steps that vLLM or SGLang marks, and it has none; see docs/serving.md");
  if (fitting == 0) throw FileError("{} does not fit it: {}", model.source, greatest(misfits).first);
  for (const auto& [why, count] : greatest_first(misfits))
    additions.diagnostics.note(Anomaly::unfitting_step, why, count);
  return std::move(calls).applied_to(std::move(table));
} catch (const std::overflow_error&) {
  throw FileError("{} does not fit it: a cost exceeds 64 bits", model.source);
}

}  // namespace kprof
