#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gen/cuda/backend.h"
#include "gen/emit/interface.h"

namespace kprof::gen {
namespace {

void emit_map(Code& code, const Kernel& kernel, const char* name, const TensorMap& map) {
  code.line("TensorMap {}{{}};", name);
  if (map.element_bytes == 0) return;
  code.line("if (!encode({}, (char*)t.{} + {}, {}, {{{}}}, {{{}}}, {{{}, 1}})) return cudaErrorInvalidValue;",
            name, kernel.lowered.buffers[map.buffer].name, map.byte_offset, map.element_bytes,
            fmt::join(map.extents, ", "), fmt::join(map.byte_strides, ", "), fmt::join(map.box, ", "));
}

void emit_launch(Code& code, const Kernel& kernel, const LaunchConfig& launch) {
  std::vector<std::string> arguments;
  arguments.reserve(kernel.lowered.buffers.size() + launch.maps.size());
  for (const Buffer& buffer : kernel.lowered.buffers) arguments.push_back("t." + buffer.name);
  std::string blocks = std::to_string(launch.blocks);
  if (launch.is_persistent) {
    code.line("{{");
    emit_map(code, kernel, "map_a", launch.maps[0]);
    emit_map(code, kernel, "map_b", launch.maps[1]);
    arguments.insert(arguments.end(), {"map_a", "map_b"});
    blocks = fmt::format("persistent_blocks({})", blocks);
  }
  if (launch.shared_bytes > 48 << 10)
    code.line("cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {});", launch.kernel,
              launch.shared_bytes);
  code.line("{}<<<{}, {}, {}, stream>>>({});", launch.kernel, blocks, launch.threads, launch.shared_bytes,
            fmt::join(arguments, ", "));
  if (launch.is_persistent) code.line("}}");
}

}  // namespace

std::string cuda_launcher(const Kernel& kernel) {
  Code code;
  code.line("\n#ifndef __CUDACC_RTC__");
  if (std::ranges::any_of(kernel.launches, &LaunchConfig::is_persistent))
    code.paste("cuda/runtime/launch_sm90.cuh");
  emit_workspace_size(code, kernel);
  code.line("\nextern \"C\" cudaError_t {}({}, cudaStream_t stream) {{", kernel.entry_point(),
            launcher_parameters(kernel));
  emit_tensors_of_launcher(code, kernel);
  for (const LaunchConfig& launch : kernel.launches) emit_launch(code, kernel, launch);
  code.line("return cudaGetLastError();\n}}\n#endif");
  return code.take();
}

}  // namespace kprof::gen
