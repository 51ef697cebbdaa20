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

void emit_struct_and_kernel(Kernel& kernel, cuda::Source& source, std::size_t number, const Schedule& s) {
  const Nest& nest = kernel.lowered.nests[number];
  const cuda::MainLoop& loop = cuda::main_loop_of(s.main_loop());
  LaunchConfig& launch = kernel.launches.emplace_back(loop.launch(kernel.lowered, nest, s));
  launch.kernel = fmt::format("{}_{}_{}", kernel.entry_point(), number, nest.name);
  launch.prepares = nest.prepares;
  if (launch.blocks > INT32_MAX) throw Error("{} needs more blocks than a GPU can launch", nest.name);

  Code& code = source.nests;
  const std::string name = struct_name(kernel, number);
  code.line("\nstruct {} {{", name);
  code.line("static constexpr int threads = {}, shared_bytes = {}, tile_m = {}, tile_n = {};", launch.threads,
            launch.shared_bytes, s.tile_m, s.tile_n);
  const cuda::Call call = loop.emit(source, nest, s);
  code.line("}};");
  launch.maps = call.maps;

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
  code.line("\n{}KERNEL({}) {}({}) {{", call.is_greedy ? "GREEDY_" : "", launch.threads, launch.kernel,
            fmt::join(parameters, ", "));
  code.line("{}<{}>({});\n}}", call.function, name, fmt::join(arguments, ", "));
}

}  // namespace

void emit_cuda(Kernel& kernel, const std::vector<Schedule>& schedules) {
  cuda::Source source{kernel.lowered};
  source.prelude.paste("cuda/runtime/ptx.cuh");
  const bool is_small = std::ranges::all_of(kernel.lowered.nests, has_small_indices);
  source.runtime.line("\nusing Index = {};", is_small ? "int" : "long long");
  for (std::size_t i = 0; i < schedules.size(); ++i) emit_struct_and_kernel(kernel, source, i, schedules[i]);
  source.runtime.line("\n// ---- The op ----");
  emit_tensors(source.runtime, kernel);

  kernel.prelude = fmt::format("{}{}", source.prelude.text(), fmt::join(source.instructions, ""));
  kernel.body = source.runtime.text() + source.nests.text();
  kernel.launcher = cuda::launcher_of(kernel);
  kernel.heading = heading_of(kernel, cuda::usage_of(kernel));
}

}  // namespace kprof::gen
