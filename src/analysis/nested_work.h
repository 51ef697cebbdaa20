#pragma once

#include "analysis/analysis.h"
#include "analysis/op_tree.h"

namespace kprof {

/// An op that does its work through other ops, as `conv2d` does through `convolution`, leaves the cost to
/// them. On a GPU that holds for matrix work only: any other op that launches a kernel does work of its own.
void count_nested_work_once(Analysis& analysis, const OpTree& ops);

}  // namespace kprof
