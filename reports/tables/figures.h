#pragma once

#include "aggregate/source.h"
#include "aggregate/totals.h"
#include "reports/tables/table.h"

// The cells that take more than a line to work out.

namespace kprof::figures {

Cell ratio(Total part, Total whole);

/// Work that has no FLOPs, or no bytes, has no rate of them.
Cell tflops(Total flops, Total ns);
Cell gbytes_per_s(Total bytes, Total ns);

// A call's rates stand on the launches that carry its cost.
Cell call_tflops(const LaunchRef& ref);
Cell call_gbytes_per_s(const LaunchRef& ref);
Cell call_efficiency(const LaunchRef& ref);
Cell call_message_bytes(const LaunchRef& ref);
Cell call_algorithm_bandwidth(const LaunchRef& ref);
Cell call_bus_bandwidth(const LaunchRef& ref);

Cell reason(const LaunchRef& ref);
Cell start(const LaunchRef& ref);
Cell occupancy(const LaunchRef& ref);

/// A group's rates are those of its calls that have one, unless they are the smaller part of its time.
Cell group_tflops(const Totals& group);
Cell group_gbytes_per_s(const Totals& group);
Cell group_algorithm_bandwidth(const Totals& group);
Cell group_bound(const Totals& group);
Cell group_efficiency(const Totals& group);
Cell group_excess(const Totals& group);
Cell group_bus_bandwidth(const Totals& group);

/// Means over the group's steps and devices.
Cell wall(const Totals& group);
Cell wall_part(const Totals& group, Use first, Use last);

Cell exposed(const LaunchRef& ref);
Cell group_exposed(const Totals& group);

/// Empty where the trace lost work, or more than 5% of what may be matrix work has no roofline: they would
/// then be too low.
Cell mfu(const Totals& group);
Cell hfu(const Totals& group);
Accuracy utilisation_accuracy(const Totals& group);

}  // namespace kprof::figures
