#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "analysis/analysis.h"
#include "core/merge.h"

namespace kprof::advice {

class Workload;

/// What the traced program is built on, as far as its trace shows. Advice names only options that this has.
struct Setup {
  bool uses_pytorch = false;
  bool has_old_pytorch = false;
  bool has_old_gpu = false;  ///< Too old for Triton, and so for torch.compile.
  bool has_serving_ops = false;
  Engine engine = Engine::none;
  bool trains = false;
  bool uses_ddp = false;
  bool uses_fsdp = false;
  bool has_sparse_gradients = false;
  bool has_python_stacks = false;
  bool loader_uses_gpu = false;
  std::set<int> convolution_ranks;          ///< The numbers of spatial dimensions that its ops are named for.
  std::set<std::int64_t> tensor_core_gpus;  ///< The ids of the devices whose kernels' names show them.
  KPROF_FIELDS(uses_pytorch, has_old_pytorch, has_old_gpu, has_serving_ops, engine, trains, uses_ddp,
               uses_fsdp, has_sparse_gradients, has_python_stacks, loader_uses_gpu, convolution_ranks,
               tensor_core_gpus)
  /// vLLM or SGLang, where the model's code is the engine's and not the user's.
  bool is_serving_engine() const { return (has_serving_ops || engine > Engine::transformers) && !trains; }
  bool can_compile() const { return uses_pytorch && !has_old_gpu && !is_serving_engine(); }
  /// What to add to a change that needs a recent PyTorch.
  std::string_view upgrade_note() const { return has_old_pytorch ? " (upgrade PyTorch first)" : ""; }
};

Setup setup_of(const Analysis& analysis);

/// 1 for "aten::conv1d" and "aten::conv_transpose1d". Zero for an op whose name does not tell.
int convolution_rank_in(std::string_view op);

/// The rate of some calls. Those without a cost are left out.
struct FlopRate {
  Total flops = 0;
  Total time = 0;
  Accuracy accuracy = Accuracy::exact;
  KPROF_FIELDS(flops, time, accuracy)
  void add(const Call& call);
  double tflops() const;
  /// Without the unit, and marked unless it is exact.
  std::string text() const;
};

/// What all the rules' facts are seen against.
struct Background {
  Setup setup;
  WallTime time;
  Total windows = 0;
  bool has_steps = false;
  std::map<std::pair<Dtype, Problem>, FlopRate> aligned_gemms;
  KPROF_FIELDS(setup, time, windows, has_steps, aligned_gemms)
  void add(const Workload& work);
};

}  // namespace kprof::advice
