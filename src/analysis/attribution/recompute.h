#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/op_tree.h"

namespace kprof {

/// The ops directly inside autograd nodes that checkpointing ran again, each with the forward op that it
/// repeats, or `absent`. `forward_ops` is the result of `link_nodes_to_forward_ops`.
std::unordered_map<SpanId, SpanId> find_recomputed_ops(const Trace& trace, const OpTree& ops,
                                                       const BySpan<SpanId>& forward_ops);

}  // namespace kprof
