#include "gen/cuda/main_loop.h"

#include <array>

#include "gen/cuda/backend.h"
#include "gen/cuda/window.h"

namespace kprof::gen {
namespace cuda {
namespace {

constexpr auto main_loops = std::to_array<std::pair<Loop, const MainLoop*>>({
    {Loop::none, &streaming_loop},
    {Loop::fma, &fma_loop},
    {Loop::mma, &mma_loop},
    {Loop::wgmma, &wgmma_loop},
    {Loop::decode, &decode_fma_loop},
    {Loop::decode_mma, &decode_mma_loop},
    {Loop::attention, &attention_fma_loop},
    {Loop::attention_mma, &attention_mma_loop},
    {Loop::rows, &rows_loop},
});

}  // namespace

const MainLoop& main_loop_of(Loop loop) {
  return *std::ranges::find(main_loops, loop, [](const auto& entry) { return entry.first; })->second;
}

}  // namespace cuda

Candidates cuda_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates all;
  for (const auto& [name, loop] : cuda::main_loops) {
    for (Candidate& candidate : loop->schedules(lowered, nest, target)) {
      candidate.schedule.loop = static_cast<int>(name);
      all.push_back(candidate);
    }
  }
  return all;
}

std::vector<Nest> repack_operands(Lowered& lowered, Nest& nest, const Schedule& schedule) {
  if (schedule.pack == cuda::stacking_pack) return cuda::stack_taps(lowered, nest);
  return cuda::main_loop_of(schedule.main_loop()).repack(lowered, nest);
}

}  // namespace kprof::gen
