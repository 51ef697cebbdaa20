#include "gen/cuda/launcher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gen/emit/interface.h"

namespace kprof::gen::cuda {
namespace {

constexpr int default_shared_bytes = 48 << 10;  // more must be asked for

bool needs_driver(const Kernel& kernel) {
  return std::ranges::any_of(kernel.launches, [](const LaunchConfig& each) { return !each.maps.empty(); });
}

void emit_map(Code& code, const Kernel& kernel, const std::string& name, const TensorMap& map) {
  code.line("TensorMap {}{{}};", name);
  if (map.rank == 0) return;
  code.line("if (!encode({}, t.{}, {})) return cudaErrorInvalidValue;", name,
            kernel.lowered.buffers[map.buffer].name, layout_text(map));
}

void emit_launch(Code& code, const Kernel& kernel, const LaunchConfig& launch) {
  auto arguments =
      transformed(kernel.lowered.buffers, [](const Buffer& buffer) { return "t." + buffer.name; });
  if (kernel.program.varies()) arguments.emplace_back("t.rows");
  if (launch.is_persistent) code.line("{{");
  for (std::size_t i = 0; i < launch.maps.size(); ++i)
    emit_map(code, kernel, arguments.emplace_back(fmt::format("map_{}", i)), launch.maps[i]);
  if (launch.shared_bytes > default_shared_bytes)
    code.line("cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {});", launch.kernel,
              launch.shared_bytes);
  if (launch.is_persistent) {
    code.line("const cudaError_t error = launch_persistent({}, {{{}, {}, {}, {}, {}}}, stream, {});",
              launch.kernel, launch.blocks, launch.cluster, launch.threads, launch.shared_bytes,
              launch.least_registers, fmt::join(arguments, ", "));
    code.line("if (error != cudaSuccess) return error;");
  } else {
    code.line("{}<<<{}, {}, {}, stream>>>({});", launch.kernel, launch.blocks, launch.threads,
              launch.shared_bytes, fmt::join(arguments, ", "));
  }
  if (launch.is_persistent) code.line("}}");
}

void emit_function(Code& code, const Kernel& kernel, std::string_view suffix, bool prepares, bool runs) {
  const auto emit_launches = [&](bool preparing) {
    for (const LaunchConfig& launch : kernel.launches) {
      if (launch.prepares == preparing) emit_launch(code, kernel, launch);
    }
  };
  open_launcher(code, kernel, "cudaError_t", suffix, ", cudaStream_t stream");
  code.line("(void)t;");
  if (prepares) emit_launches(true);
  if (runs) for_each_chunk(code, kernel, [&] { emit_launches(false); });
  code.line("return cudaGetLastError();\n}}");
}

}  // namespace

std::string launcher_of(const Kernel& kernel) {
  Code code;
  code.line("\n#ifndef __CUDACC_RTC__");
  if (needs_driver(kernel)) code.paste("cuda/runtime/launch_tma.cuh");
  if (std::ranges::any_of(kernel.launches, &LaunchConfig::is_persistent))
    code.paste("cuda/runtime/launch_persistent.cuh");
  emit_workspace_size(code, kernel);
  emit_function(code, kernel, "", true, true);
  emit_function(code, kernel, "_prepare", true, false);
  emit_function(code, kernel, "_run", false, true);
  code.line("#endif");
  return code.take();
}

std::string usage_of(const Kernel& kernel) {
  return fmt::format(
      "Every pointer is a multiple of 16 bytes. Call {0}. Or, to pack constant inputs only once, call\n"
      "{0}_prepare, and then {0}_run with that workspace as often as you like. Build with:\n"
      "  nvcc -std=c++17 -gencode arch=compute_{1},code={2} -c FILE{3}",
      kernel.entry_point(), kernel.target.name().substr(3), kernel.target.name(),
      needs_driver(kernel) ? ", and link with -lcuda" : "");
}

}  // namespace kprof::gen::cuda
