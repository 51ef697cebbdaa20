#pragma once

#include "analysis/memory/event_contexts.h"
#include "analysis/memory/memory_use.h"

namespace kprof {

/// What a block is for, by when it was allocated and how long it lived. It never says `weights` of a block
/// that spans explain, since they do not tell a model's construction from the rest of the set-up.
MemoryKind kind_of(const Block& block, const EventContexts& contexts);

/// Finds the weights among the blocks of the set-up, by their sizes. They and the optimizer's state get the
/// modules that they serve, though no module allocated them.
void match_parameters(Blocks& blocks, bool is_on_gpu, const Trace& trace, const OpTree& ops);

}  // namespace kprof
