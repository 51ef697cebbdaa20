#pragma once

#include "bench/problem.h"
#include "bench/track.h"

// What an op that no vendor's library has can still be timed against, without PyTorch.

namespace kprof::bench {

/// A copy that reads half of the op's bytes and writes the other half.
Entrant enter_copy(gen::Device& device, Track& track);

/// The op's matrix products alone, as built-in ops on dense operands: in f32 on a CPU, and on a GPU in the
/// type of the op's first input. None for an op that only goes along rows.
std::vector<Job> dense_products(const gen::Program& program, const gen::Target& target);

/// Each of its runs is one of every part's. The parts must outlive it.
Entrant in_sequence(const std::vector<Entrant>& parts);

}  // namespace kprof::bench
