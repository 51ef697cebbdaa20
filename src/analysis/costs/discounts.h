#pragma once

#include <vector>

#include "analysis/calls.h"
#include "analysis/op_tree.h"

// Calls that must not count the work that their arguments describe.

namespace kprof {

struct Discount {
  CallId call;
  const char* why;
  bool makes_output = true;
};

/// An op that does its work through other ops, as `conv2d` does through `convolution`, leaves the cost to
/// them. On a GPU that holds for matrix work only: any other op that launches a kernel does work of its own.
std::vector<Discount> calls_that_delegate(const CallTable& table, const OpTree& ops,
                                          const ByCall<CallCost>& costs);

/// The host rows of ops that checkpointing called again, but stopped or answered before their work. On a GPU
/// such an op launches nothing.
std::vector<Discount> calls_that_were_skipped(const CallTable& table, const OpTree& ops,
                                              const ByCall<CallCost>& costs);

}  // namespace kprof
