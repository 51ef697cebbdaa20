#pragma once

#include <optional>

#include "gen/backend.h"

namespace kprof::gen {

extern const Backend cuda_backend;

Candidates cuda_schedules(const Lowered& lowered, const Nest& nest, const Target& target);

/// The length of the runs that a thread takes in a nest that is no contraction: of terms, or else of results.
int cuda_run_width(const Lowered& lowered, const Nest& nest);

/// The launch of a nest, without its name and its tensor maps.
LaunchConfig launch_of(const Lowered& lowered, const Nest& nest, const Schedule& schedule);

/// The host code that launches a kernel's nests through the CUDA runtime.
std::string cuda_launcher(const Kernel& kernel);

/// One form of the wgmma instruction, as a specialisation of the runtime's `Wgmma`.
std::string wgmma_instruction(Type element, int columns, bool transposes_a, bool transposes_b);

}  // namespace kprof::gen
