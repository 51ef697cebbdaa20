#pragma once

#include <string_view>
#include <unordered_map>

#include "analysis/op_tree.h"

namespace kprof {

/// For each span that is an autograd node, the forward op that made it. Absent for every other span, and
/// where no op has both the node's number and its name.
BySpan<SpanId> link_nodes_to_forward_ops(const Trace& trace, const OpTree& ops);

/// Do the names alone say that the node is this op's gradient? "MyLinearBackward" is not aten::linear's.
bool is_named_after(std::string_view node, std::string_view op);

/// The ops directly inside autograd nodes that checkpointing ran again, each with the forward op that it
/// repeats, or `absent`. `forward_ops` is the result of `link_nodes_to_forward_ops`.
std::unordered_map<SpanId, SpanId> find_recomputed_ops(const Trace& trace, const OpTree& ops,
                                                       const BySpan<SpanId>& forward_ops);

}  // namespace kprof
