#pragma once

#include "gen/backend.h"

namespace kprof::gen {

Candidates cuda_schedules(const Lowered& lowered, const Nest& nest, const Target& target);
void emit_cuda(Kernel& kernel, const std::vector<Schedule>& schedules);

/// Makes `nest` read its operands in the layout that the loop likes best. Returns the nests that copy them.
std::vector<Nest> repack_operands(Lowered& lowered, Nest& nest, const Schedule& schedule);

/// One form of the wgmma instruction, as a specialisation of the runtime's `Wgmma`.
std::string wgmma_instruction(Type element, int columns, bool transposes_a, bool transposes_b);

}  // namespace kprof::gen
