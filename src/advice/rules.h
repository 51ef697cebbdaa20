#pragma once

#include "advice/workload.h"

// The rules, in the order that they run: one that would remove work goes before one that would speed it up.
// docs/advice.md says when each fires, and what its saving assumes.

namespace kprof::advice {

void unfused_attention(Workload& work);
void unfused_optimizer(Workload& work);
void zeroed_gradients(Workload& work);
void layout_conversions(Workload& work);
void f32_off_tensor_cores(Workload& work);
void misaligned(Workload& work);
void fusable_chains(Workload& work);
void too_few_blocks(Workload& work);
void host_copies(Workload& work);
void exposed_collectives(Workload& work);
void host_syncs(Workload& work);
void launch_bound(Workload& work);
void data_loading(Workload& work);
void host_work(Workload& work);

/// The size that keeps a product or a convolution from the widest loads, if there is one.
struct Misalignment {
  std::string_view name;
  std::int64_t size = 0;
  std::int64_t multiple = 0;
};
std::optional<Misalignment> misalignment_of(const Call& call);

/// ", where aligned products reach 751 TFLOP/s", or nothing if none of that type is much faster.
std::string beside_aligned(const Workload& work, Dtype dtype, double tflops);

double tflops_of(const Call& call);

}  // namespace kprof::advice
