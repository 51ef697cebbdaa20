#include "tests/benchmarks/counts/counts.h"

#include <cmath>

#include "gen/cuda/wgmma_costs.h"
#include "gen/run/compilers.h"

namespace kprof::gen {

KernelCounts::KernelCounts(const Kernel& kernel)
    : launches(static_cast<int>(std::ranges::count(kernel.launches, false, &LaunchConfig::prepares))),
      spilled_bytes(gen::spilled_bytes(kernel.source(), kernel.target)),
      workspace_bytes(kernel.workspace_bytes()) {
  const std::vector<Nest>& nests = kernel.lowered.nests;
  const auto main =
      std::ranges::max_element(nests, {}, [](const Nest& nest) { return nest.prepares ? 0 : nest.work(); });
  const LaunchConfig& launch = kernel.launches[main - nests.begin()];
  waves = real(launch.blocks) / kernel.target.processors;
  slots = issue_slots_of(cached_cubin(kernel.source(), kernel.target), launch.kernel);
  if (kernel.schedule.main_loop() != Loop::wgmma) return;

  const cuda::Dataflow flow(kernel.lowered, *main);
  const cuda::WgmmaCounts counts = cuda::WgmmaCosts(kernel.lowered, *main, flow, {}, kernel.target)
                                       .counts(kernel.schedule, {flow, *main, kernel.schedule});
  waves = counts.waves;
  l2_bytes = counts.l2_bytes;
  modelled_tile_slots = counts.epilogue_slots;
}

std::vector<std::pair<std::string_view, std::int64_t>> KernelCounts::figures() const {
  return {{"launches", launches},
          {"hundredths_of_waves", std::llround(100 * waves)},
          {"l2_bytes", std::llround(l2_bytes)},
          {"workspace_bytes", workspace_bytes},
          {"step_slots", slots.step},
          {"tile_slots", slots.tile},
          {"all_slots", slots.all},
          {"spilled_bytes", spilled_bytes}};
}

}  // namespace kprof::gen
