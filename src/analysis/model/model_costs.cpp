#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/model/layer_match.h"
#include "analysis/model/role_calls.h"
#include "analysis/passes.h"
#include "analysis/steps/steps.h"
#include "core/error.h"
#include "core/lists.h"
#include "core/units.h"

namespace kprof {
namespace {

using Job = LayerKernel::Job;
using Verdict = std::variant<LayerMatch, std::string>;

class ModelPass {
 public:
  ModelPass(const CallTable& table, const ServedModel& model, const PeaksByDevice& peaks)
      : table_(table), trace_(table.trace), model_(model.config), stated_gpus_(model.gpus), peaks_(peaks) {}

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
    ForwardPass::Kernel kernel{kinds_[activity.name], activity.duration, activity.geometry.grid};
    const Cost* cost = table_.call_of(id).cost();
    const auto* collective = cost ? std::get_if<Collective>(&cost->problem) : nullptr;
    if (collective && cost->accuracy == Accuracy::exact) kernel.kind.gpus = collective->ranks;
    if (!cost || launch.work.flops == 0) return kernel;
    if (kernel.kind.job == Job::unknown && launch.family == Family::gemm) kernel.kind.job = Job::product;
    if (kernel.kind.job == Job::unknown && launch.family == Family::attention)
      kernel.kind.job = Job::attention;
    if (!cost->is_routed) kernel.shapes = std::get_if<Gemm>(&cost->problem);
    return kernel;
  }

  /// A layer that is split over GPUs adds up its results. The job's GPUs may also hold several replicas.
  std::vector<std::int64_t> possible_gpus(const ForwardPass& pass) const {
    if (stated_gpus_ > 0) return {stated_gpus_};
    std::size_t sums = 0;
    std::set<std::int64_t> told;
    for (const ForwardPass::Kernel& kernel : pass.kernels) {
      if (kernel.kind.job != Job::all_reduce) continue;
      ++sums;
      if (kernel.kind.gpus > 0) told.insert(kernel.kind.gpus);
    }
    if (sums < model_.layers.size()) return {1};
    if (told.size() == 1) return {*told.begin()};
    if (trace_.world_size > 1 && trace_.has_no_subgroups) return {trace_.world_size};
    constexpr std::int64_t most = 64;
    std::vector<std::int64_t> counts;
    for (std::int64_t count = most; count > 1; --count) {
      if (trace_.world_size > 1 ? trace_.world_size % count == 0 : (count & (count - 1)) == 0)
        counts.push_back(count);
    }
    return counts;
  }

  Verdict best_match(const ForwardPass& pass) {
    const std::vector<std::int64_t> gpus = possible_gpus(pass);
    std::optional<Verdict> best;
    std::set<std::int64_t> fitting;
    for (const Deployment& each : LayerPlan::deployments(model_, gpus)) {
      const LayerPlan& plan =
          plans_.try_emplace({each.gpus, each.absorbs, each.fuses_shared_expert}, model_, each).first->second;
      Verdict verdict = match_layers(pass, plan);
      const auto* match = std::get_if<LayerMatch>(&verdict);
      const auto* rival = best ? std::get_if<LayerMatch>(&*best) : nullptr;
      if (match) fitting.insert(each.gpus);
      if (!best || (match && (!rival || match->misfit < rival->misfit))) best = std::move(verdict);
    }
    if (fitting.size() > 1) {
      return fmt::format("its layers could be split over {} GPUs; say which with --tensor-parallel",
                         fmt::join(fitting, " or "));
    }
    return best.value_or(
        fmt::format("{} heads cannot be split over {} GPUs", model_.heads, fmt::join(gpus, " or ")));
  }

  const CallTable& table_;
  const Trace& trace_;
  const ModelConfig& model_;
  const std::int64_t stated_gpus_;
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

CallTable with_model_costs(CallTable table, const Steps& steps, const ServedModel& model,
                           const PeaksByDevice& peaks, Additions additions) try {
  if (table.is_host_only() || table.launches.empty()) return table;
  if (const std::int64_t ranks = table.trace.world_size; ranks > 0 && model.gpus > ranks)
    throw FileError("--tensor-parallel {} does not fit it: its job has {}", model.gpus,
                    counted(ranks, "rank", "ranks"));
  ModelPass pass(table, model, peaks);
  RoleCalls calls(table, additions);
  std::size_t fitting = 0;
  std::map<std::string, std::int64_t> misfits;
  const auto passes = kernels_by_step(table, steps);
  for (const auto& [step, kernels] : passes) {
    const std::int64_t tokens = step->batch.tokens().value_or(0);
    if (tokens <= 0 || tokens > INT32_MAX) {
      ++misfits
          ["the trace does not tell how many tokens a step has; record it with shapes, or with a version of "
           "the engine that marks its steps"];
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
  if (fitting == 0) throw FileError("{} does not fit it: {}", model.config.source, greatest(misfits).first);
  for (const auto& [why, count] : greatest_first(misfits))
    additions.diagnostics.note(Anomaly::unfitting_step, why, count);
  return std::move(calls).applied_to(std::move(table));
} catch (const std::overflow_error&) {
  throw FileError("{} does not fit it: a cost exceeds 64 bits", model.config.source);
}

}  // namespace kprof
