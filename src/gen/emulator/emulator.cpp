#include "gen/emulator/emulator.h"

#include <algorithm>

#include "core/error.h"
#include "gen/emit/code.h"
#include "gen/run/compilers.h"

namespace kprof::gen {
namespace {

using Entry = void(Machine*, void* const*);

std::string host_source(const Kernel& kernel) {
  Code prelude;
  prelude.paste("emulator/prelude.h");
  Code entries;
  entries.line("#pragma GCC visibility push(default)");
  for (const LaunchConfig& launch : kernel.launches)
    entries.line("extern \"C\" void emulate_{0}(Machine* m, void* const* a) {{ call_kernel({0}, m, a); }}",
                 launch.kernel);
  return prelude.text() + kernel.body + entries.text();
}

void run(Emulator& emulator, const Kernel& kernel, const LaunchConfig& launch, Entry* entry,
         std::vector<void*> buffers) try {
  if (launch.shared_bytes > kernel.target.shared_bytes())
    throw Error("it asks for more shared memory than there is");
  const std::int64_t capacity = kernel.program.capacity;
  std::int64_t rows = emulator.rows.value_or(capacity);
  std::vector<Region> regions;
  std::vector<void*> arguments;
  for (const Buffer& buffer : kernel.lowered.buffers) {
    void*& address = buffers[regions.size()];
    const std::int64_t bytes = buffer.has_rows ? buffer.bytes() / capacity * rows : buffer.bytes();
    regions.push_back(
        {buffer.name, static_cast<std::byte*>(address), bytes, buffer.use != Buffer::Use::input});
    arguments.push_back(static_cast<void*>(&address));
  }
  if (kernel.program.varies()) arguments.push_back(&rows);
  std::deque<EmulatedMap> maps;
  for (const TensorMap& map : launch.maps) arguments.push_back(&maps.emplace_back(map, buffers[map.buffer]));

  Threads threads(launch.threads, launch.cluster, emulator.reverses_warps);
  const auto blocks = static_cast<int>(launch.blocks_on(emulator.multiprocessors));
  for (int block = 0; block < blocks; block += launch.cluster) {
    run_cluster(threads, {regions, emulator.timing, launch.shared_bytes, block, blocks}, emulator.banks,
                [&](Machine& machine) { entry(&machine, arguments.data()); });
  }
} catch (const Error& error) {
  throw Error("the emulator stopped {}, in {}", launch.kernel, error.what());
}

Work bind_kernel(Emulator& emulator, const Kernel& kernel, const std::filesystem::path& library,
                 std::span<void* const> arguments) {
  const Memory workspace = emulator.allocate(kernel.workspace_bytes());
  emulator.fill(workspace.get(), std::byte{0xFF}, kernel.workspace_bytes());
  const auto run_all = [&emulator, kernel, library, workspace,
                        buffers = buffer_addresses(kernel, arguments, workspace.get())](bool prepares) {
    for (const LaunchConfig& launch : kernel.launches) {
      if (launch.prepares != prepares) continue;
      auto* entry = reinterpret_cast<Entry*>(load_function(library, "emulate_" + launch.kernel));
      run(emulator, kernel, launch, entry, buffers);
    }
  };
  run_all(true);
  return std::bind_front(run_all, false);
}

}  // namespace

Runner Emulator::load(const Kernel& kernel) {
  const std::filesystem::path library = compile_for_host(
      host_source(kernel), {"-std=c++17", "-Og", "-fwrapv", "-fno-strict-aliasing", "-fvisibility=hidden"});
  return std::bind_front(bind_kernel, std::ref(*this), kernel, library);
}

std::function<double()> Emulator::stopwatch(const Work& /*work*/) {
  throw UsageError("emulated runs are never timed");
}

}  // namespace kprof::gen
