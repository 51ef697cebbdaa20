#include "tests/gen/ptx/device.h"

#include <fstream>

#include "core/error.h"
#include "gen/run/cache.h"
#include "gen/run/compilers.h"
#include "tests/gen/ptx/tensor_map.h"

namespace kprof::gen {
namespace {

ptx::TensorMap encode(const TensorMap& map, const void* buffer) {
  ptx::TensorMap encoded{static_cast<const std::byte*>(buffer) + map.byte_offset, map.rank,
                         map.element_bytes()};
  for (int axis = 0; axis < map.rank; ++axis)
    encoded.extents[axis] = static_cast<std::uint32_t>(map.extents[axis]);
  encoded.byte_strides = map.byte_strides;
  encoded.box = {map.box[0], map.box[1], 1};
  encoded.steps = {1, map.steps[0], map.steps[1], 1};
  encoded.lower_corner = map.lower;
  encoded.upper_corner = map.upper;
  encoded.is_im2col = map.rank == 4;
  encoded.rounds_to_tf32 = map.element == TensorMap::Element::tf32;
  return encoded;
}

ptx::Launch launch_of(const Kernel& kernel, const LaunchConfig& config, std::span<void* const> buffers,
                      int multiprocessors) {
  ptx::Launch launch{config.kernel, static_cast<int>(config.blocks_on(multiprocessors)), config.threads,
                     config.shared_bytes};
  launch.cluster = config.cluster;
  launch.regions = regions_of(kernel, buffers);
  for (void* buffer : buffers) launch.arguments.push_back(ptx::argument_of(buffer));
  if (kernel.program.varies()) launch.arguments.push_back(ptx::argument_of(kernel.program.capacity));
  for (const TensorMap& map : config.maps)
    launch.arguments.push_back(ptx::argument_of(encode(map, buffers[map.buffer])));
  return launch;
}

}  // namespace

std::string ptx_of(const Kernel& kernel) {
  const std::string source = kernel.source();
  const std::string recipe =
      fmt::format("PTX\n{}\n{}\n{}", compiler_identity(kernel.target), kernel.target.name(), source);
  return read_cached_file(cached_file(recipe, [&](const std::filesystem::path& output) {
    std::ofstream(output) << compile_for_gpu(source, kernel.target).ptx;
  }));
}

std::vector<ptx::Region> regions_of(const Kernel& kernel, std::span<void* const> buffers) {
  std::vector<ptx::Region> regions;
  regions.reserve(buffers.size());
  for (const Buffer& buffer : kernel.lowered.buffers) {
    regions.push_back({static_cast<std::byte*>(buffers[regions.size()]),
                       static_cast<std::size_t>(buffer.bytes()), buffer.use != Buffer::Use::input});
  }
  return regions;
}

Runner PtxDevice::load(const Kernel& kernel) {
  const auto module = std::make_shared<const ptx::Module>(ptx::parse(ptx_of(kernel)));
  return [this, kernel, module](std::span<void* const> arguments) -> Work {
    const Memory workspace = allocate(kernel.workspace_bytes());
    fill(workspace.get(), std::byte{0xFF}, kernel.workspace_bytes());
    const std::vector<void*> buffers = buffer_addresses(kernel, arguments, workspace.get());
    std::vector<ptx::Launch> each_run;
    for (const LaunchConfig& config : kernel.launches) {
      const ptx::Launch launch = launch_of(kernel, config, buffers, multiprocessors);
      if (config.prepares) ptx::run(*module, launch);
      if (!config.prepares) each_run.push_back(launch);
    }
    return [module, workspace, each_run] {
      for (const ptx::Launch& launch : each_run) ptx::run(*module, launch);
    };
  };
}

}  // namespace kprof::gen
