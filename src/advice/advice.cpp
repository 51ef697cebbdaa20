#include "advice/advice.h"

#include "advice/rules.h"

namespace kprof::advice {

std::vector<Finding> advise(const Analysis& analysis, const std::vector<bool>& windows) {
  if (analysis.is_host_only()) return {};
  Workload work(analysis, windows);
  for (const auto rule : {unfused_attention, unfused_optimizer, zeroed_gradients, layout_conversions,
                          f32_off_tensor_cores, misaligned, fusable_chains, too_few_blocks, host_copies,
                          exposed_collectives, host_syncs, launch_bound, data_loading, host_work}) {
    rule(work);
  }
  std::vector<Finding> findings = std::move(work).findings();
  std::ranges::stable_sort(findings, std::greater(), &Finding::saving);
  return findings;
}

}  // namespace kprof::advice
