#pragma once

#include "analysis/analysis.h"

// The passes of `analyse`, in the order that it runs them.

namespace kprof {

/// Puts the activities in order of time, and ties each to its launch record and the op around that.
void attribute_launches(Analysis& analysis, const SpanIndex& spans);

/// Takes the place of `attribute_launches` in a trace without GPU work: each op gets a row for its self time.
void add_host_rows(Analysis& analysis, const SpanIndex& spans);

/// Gives each launch its device, and what its name and machine code tell.
void describe_kernels(Analysis& analysis, const TensorCoreRules& rules);

/// Gives each call its caller and context.
void place_calls(Analysis& analysis, const SpanIndex& spans);

/// Gives each call the training step that launched it.
void number_steps(Analysis& analysis);

/// Gives each call its estimate, and each launch its family and its part of the cost.
void estimate_costs(Analysis& analysis, const SpanIndex& spans);

}  // namespace kprof
