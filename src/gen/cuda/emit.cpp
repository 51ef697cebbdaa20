#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "gen/cuda/backend.h"
#include "gen/cuda/launcher.h"
#include "gen/cuda/main_loop.h"
#include "gen/emit/interface.h"

namespace kprof::gen {
namespace {

/// Leaves room for coordinates and offsets that overshoot at an edge before they are tested.
constexpr Interval safe_in_32_bits{-(1 << 30), 1 << 30};

bool fits_32_bits(const Expr& e) {
  // An index from memory goes to its guard as it is.
  const bool is_guarded_read = e->op == Op::checked && e->operands[0]->op == Op::cast;
  if (is_guarded_read) return safe_in_32_bits.contains(e->range) && fits_32_bits(e->operands[0]->operands[0]);
  return safe_in_32_bits.contains(e->range) && std::ranges::all_of(e->operands, fits_32_bits);
}

bool has_small_indices(const Nest& nest) {
  // Threads are numbered across the whole launch, and a reduction may take a warp for each result.
  const std::int64_t results = nest.pattern == Pattern::reduction ? nest.outputs() : 1;
  const std::int64_t threads = cuda::warp_threads * extent_of(nest.part) * results;
  return std::ranges::all_of(exprs_of(nest), fits_32_bits) &&
         std::max({extent_of(nest.depth), nest.row_length(), threads}) <= safe_in_32_bits.high;
}

cuda::Call emit_struct(Kernel& kernel, cuda::Source& source, std::size_t number, const Schedule& s) {
  const Nest& nest = kernel.lowered.nests[number];
  const cuda::MainLoop& loop = cuda::main_loop_of(s.main_loop());
  LaunchConfig& launch = kernel.launches.emplace_back(loop.launch(kernel.lowered, nest, s));
  launch.kernel = fmt::format("{}_{}_{}", kernel.entry_point(), number, nest.name);
  launch.prepares = nest.prepares;
  if (launch.blocks > INT32_MAX) throw Error("{} needs more blocks than a GPU can launch", nest.name);

  Code& code = source.nests;
  code.line("\nstruct {} {{", struct_name(kernel, number));
  code.line("static constexpr int threads = {}, shared_bytes = {}, tile_m = {}, tile_n = {};", launch.threads,
            launch.shared_bytes, s.tile_m, s.tile_n);
  cuda::Call call = loop.emit(source, nest, s);
  code.line("}};");
  launch.maps = call.maps;
  return call;
}

/// It takes every buffer, and a struct can add one, so kernels follow all structs.
void emit_kernel(const Kernel& kernel, Code& code, std::size_t number, const cuda::Call& call) {
  const LaunchConfig& launch = kernel.launches[number];
  const std::vector<Buffer>& buffers = kernel.lowered.buffers;
  auto parameters =
      transformed(buffers, [](const Buffer& each) { return declaration_of(each, "__restrict__ "); });
  auto members = transformed(buffers, &Buffer::name);
  if (kernel.program.varies()) {
    parameters.emplace_back("long long rows");
    members.emplace_back("static_cast<Index>(rows)");
  }
  std::vector arguments{fmt::format("Tensors{{{}}}", fmt::join(members, ", "))};
  for (std::size_t i = 0; i < call.maps.size(); ++i)
    parameters.push_back("GRID_CONSTANT TensorMap " + arguments.emplace_back(fmt::format("map_{}", i)));
  code.line("\n{}KERNEL({}){} {}({}) {{", call.is_greedy ? "GREEDY_" : "", launch.threads,
            launch.cluster > 1 ? fmt::format(" CLUSTER({})", launch.cluster) : "", launch.kernel,
            fmt::join(parameters, ", "));
  code.line("{}<{}>({});\n}}", call.function, struct_name(kernel, number), fmt::join(arguments, ", "));
}

}  // namespace

void emit_cuda(Kernel& kernel, const std::vector<Schedule>& schedules) {
  cuda::Source source{kernel.lowered};
  source.prelude.paste("cuda/runtime/ptx.cuh");
  const bool is_small = std::ranges::all_of(kernel.lowered.nests, has_small_indices);
  source.runtime.line("\nusing Index = {};", is_small ? "int" : "long long");
  source.runtime.paste("cuda/runtime/activations.cuh");
  std::vector<cuda::Call> calls;
  calls.reserve(schedules.size());
  for (const Schedule& schedule : schedules)
    calls.push_back(emit_struct(kernel, source, calls.size(), schedule));
  for (std::size_t i = 0; i < calls.size(); ++i) emit_kernel(kernel, source.nests, i, calls[i]);
  source.runtime.line("\n// ---- The op ----");
  emit_tensors(source.runtime, kernel);

  kernel.prelude = fmt::format("{}{}", source.prelude.text(), fmt::join(source.instructions, ""));
  kernel.body = source.runtime.text() + source.nests.text();
  kernel.launcher = cuda::launcher_of(kernel);
  kernel.heading = heading_of(kernel, cuda::usage_of(kernel));
}

}  // namespace kprof::gen
