#pragma once

#include "gen/backend.h"

namespace kprof::gen {

Candidates cpu_schedules(const Lowered& lowered, const Nest& nest, const Target& target);

/// Makes `nest` read its operands in the layout that its loop needs. Returns the nests that copy them.
std::vector<Nest> cpu_operand_copies(Lowered& lowered, Nest& nest, const Schedule& schedule,
                                     const Target& target);

void emit_cpu(Kernel& kernel, const std::vector<Schedule>& schedules);

/// The compiler's options for a CPU target's source.
std::vector<std::string> cpu_flags(const Target& target);

}  // namespace kprof::gen
