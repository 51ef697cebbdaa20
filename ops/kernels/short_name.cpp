
#include <algorithm>
#include <array>

#include "core/text.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {
namespace {

/// The last part of a qualified name, with the scopes before it for as long as it says nothing by itself.
std::string_view telling_part(std::string_view function) {
  constexpr auto vague =
      std::to_array<std::string_view>({"kernel", "Kernel", "globalKernel", "impl", "detail"});
  std::string_view scopes = function;
  while (true) {
    const std::string_view last = unqualified(scopes);
    scopes.remove_suffix(last.size());
    const std::string_view kept = function.substr(scopes.size());
    if (std::ranges::find(vague, last) == vague.end() || !consume_suffix(scopes, "::")) return kept;
  }
}

/// For one of PyTorch's kernels that run a functor, a short word for it. Otherwise empty.
std::string_view wrapper_label(std::string_view function) {
  if (function.ends_with("scatter_gather_elementwise_kernel")) return "scatter_gather";
  if (contains(function, "elementwise_kernel") || contains(function, "elementwise_grid"))
    return "elementwise";
  if (function == "at::native::reduce_kernel") return "reduce";
  if (function.ends_with("multi_tensor_apply_kernel")) return "multi_tensor_apply";
  return {};
}

/// Whether a name among a wrapper's template arguments is an adapter or a type, and so not the functor.
bool is_plumbing(std::string_view name) {
  constexpr auto parts = std::to_array<std::string_view>(
      {"gpu_kernel", "gpu_index_kernel", "UnaryFunctor", "BinaryFunctor", "ReduceOp", "func_wrapper_t",
       "TensorIterator", "ListMetadata", "_internal_kernel", "OpaqueType", "c10::", "BinaryOp", "UnaryOp",
       "PointwiseOp", "BFloat16", "Half", "array", "Array", "OffsetCalculator"});
  return std::ranges::any_of(parts, [name](std::string_view part) { return contains(name, part); });
}

/// "CUDAFunctor_add" and "add_kernel_cuda" both give "add".
std::string_view without_boilerplate(std::string_view functor) {
  std::string_view core = functor;
  for (const std::string_view prefix :
       {"CUDAFunctor_", "CUDAFunctorOnSelf_", "CUDAFunctorOnOther_", "launch_"})
    consume_prefix(core, prefix);
  for (const std::string_view suffix :
       {"_out", "_impl", "_cuda", "_kernel", "_cuda", "_functor", "Functor", "Ops", "CUDAKernelImpl"})
    consume_suffix(core, suffix);
  return core.empty() ? functor : core;
}

/// The first name among the template arguments that is not plumbing. In "4, BinaryFunctor<c10::Half,
/// MulFunctor<float>>" it is the last, which gives "Mul".
std::string functor_of(const KernelName& name) {
  std::string_view arguments = name.arguments;
  while (!arguments.empty()) {
    const std::string candidate = take_name(arguments, name.mangled);
    if (!candidate.empty() && !is_plumbing(candidate))
      return std::string(without_boilerplate(unqualified(candidate)));
  }
  return "";
}

}  // namespace

std::string short_kernel_name(std::string_view name) {
  const KernelName parsed = parse_kernel_name(name);
  if (const std::string_view label = wrapper_label(parsed.function); !label.empty()) {
    if (const std::string functor = functor_of(parsed); !functor.empty())
      return std::string(label).append("<").append(functor).append(">");
  }
  const std::string_view part = telling_part(parsed.function);
  return std::string(part.empty() ? name : part);
}

}  // namespace kprof
