#pragma once

#include "gen/backend.h"

namespace kprof::gen {

Candidates cuda_schedules(const Lowered& lowered, const Nest& nest, const Target& target);
void emit_cuda(Kernel& kernel, const std::vector<Schedule>& schedules);

/// The length of the runs that a thread takes in a nest that is no contraction: of terms, or else of results.
int cuda_run_width(const Lowered& lowered, const Nest& nest);

/// The launch of a nest, without its name and its tensor maps.
LaunchConfig launch_of(const Lowered& lowered, const Nest& nest, const Schedule& schedule);

/// One form of the wgmma instruction, as a specialisation of the runtime's `Wgmma`.
std::string wgmma_instruction(Type element, int columns, bool transposes_a, bool transposes_b);

/// How an operand gets to shared memory, from the slowest way that takes anything to the fastest.
enum class Loader : std::uint8_t { threads, cp_async, tma };

struct Loading {
  Loader loader = Loader::threads;
  bool is_depth_major = true;
  TensorMap map;  ///< For TMA. Its box is still to be set.
};

Loading loading_of(const Operand& operand, Loop loop);

/// Repacks the operands that only threads could load. Returns the nests that must run first.
std::vector<Nest> repack_operands(Lowered& lowered, Nest& nest, Loop loop);

/// Whether tensor cores take this contraction's types.
bool suits_tensor_cores(const Nest& nest);

}  // namespace kprof::gen
