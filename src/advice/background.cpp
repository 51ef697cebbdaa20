#include "advice/background.h"

#include <algorithm>
#include <initializer_list>

#include "advice/rules.h"
#include "core/autograd.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

/// Takes the name of an op or a range.
void note_name(Setup& setup, std::string_view name) {
  setup.uses_pytorch |= name.starts_with("aten::");
  // Since 1.10 the name of every node ends in a number.
  setup.has_old_pytorch |=
      name == "AddmmBackward" || name == "MmBackward" || name == "CudnnConvolutionBackward";
  setup.has_serving_ops |=
      starts_with_any(name, {"vllm::", "_C_cache_ops::", "sgl_kernel::", "sglang::"}) || read_step_mark(name);
  setup.trains |= name.starts_with("Optimizer.step") || is_autograd_node(name);
  setup.uses_ddp |= starts_with_any(
      name, {"DistributedDataParallel", "torch::distributed::reducer::", "torch.distributed.ddp.reducer::"});
  setup.uses_fsdp |= fsdp_hook_in(name) != Wrapper::none;
  setup.has_sparse_gradients |=
      name == "aten::embedding_sparse_backward" || name == "aten::_embedding_bag_sparse_backward";
  if (const int rank = convolution_rank_in(name)) setup.convolution_ranks.insert(rank);
}

}  // namespace

int convolution_rank_in(std::string_view op) {
  consume_prefix(op, "aten::");
  if (!consume_prefix(op, "conv")) return 0;
  consume_prefix(op, "_transpose");
  return op == "1d" || op == "2d" || op == "3d" ? op.front() - '0' : 0;
}

Setup setup_of(const Analysis& analysis) {
  const Trace& trace = analysis.trace;
  Setup setup{.uses_pytorch = trace.format == "PyTorch profiler", .engine = analysis.engine};
  setup.has_python_stacks =
      setup.uses_pytorch && std::ranges::count(trace.spans, Span::Kind::frame, &Span::kind) > 0;
  for (std::size_t i = 0; i < trace.strings.size(); ++i)
    note_name(setup, trace.strings[static_cast<StringId>(i)]);
  if (analysis.is_host_only()) return setup;
  const PerName<bool> is_loader(
      trace.strings, [](std::string_view range) { return contains(range, "SingleProcessDataLoaderIter"); });
  ById<DeviceId, DeviceFeatures> features;
  for (const DeviceId i : trace.devices.ids()) features.push_back(device_features(analysis, i));
  for (const Launch& launch : analysis.launches) {
    setup.uses_pytorch |= launch.traits.is_from_pytorch;
    setup.has_serving_ops |= launch.traits.is_from_serving_engine;
    setup.has_old_gpu |= !features[launch.device].runs_triton;
    setup.loader_uses_gpu |= is_loader[analysis.calls[launch.call].context.range];
    if (launch.traits.implies_tensor_cores) setup.tensor_core_gpus.insert(trace.devices[launch.device].id);
  }
  return setup;
}

void FlopRate::add(const Call& call) {
  if (call.cost()) merge_into(*this, {call.cost()->work.flops.value(), call.running_time(), call.accuracy()});
}

double FlopRate::tflops() const { return share_of(flops, 1000 * time); }

std::string FlopRate::text() const { return std::string(mark_of(accuracy)) + three_digits(tflops()); }

void Background::add(const Workload& work) {
  for (const WindowId i : work.analysis().windows.ids()) {
    if (!work.is_chosen(i)) continue;
    time += work.analysis().windows[i].time;
    has_steps |= work.analysis().windows[i].step != absent;
    if (!work.analysis().windows[i].is_continued) ++windows;
  }
  std::map<const Cost*, FlopRate> rates;
  for (const Call* call : work.calls()) {
    if (work.family(*call) == Family::gemm && call->cost() && call->excess == Excess::none &&
        call->accuracy() != Accuracy::upper_bound)
      rates[call->cost()].add(*call);
  }
  for (const auto& [cost, rate] : rates) {
    if (!misalignment_of(cost)) merge_into(aligned_gemms[{cost->dtype, cost->problem}], rate);
  }
}

}  // namespace kprof::advice
