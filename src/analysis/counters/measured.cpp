#include "analysis/counters/measured.h"

namespace kprof {
namespace {

std::int64_t sum(std::int64_t a, std::int64_t b) {
  return a < 0 || b < 0 || a > INT64_MAX - b ? absent : a + b;
}

/// Tensor cores' counters go by type, so a count of 0 may only be that of the wrong type.
std::int64_t flops_of(const Measurement& measurement, TensorCoreUse use) {
  if (measurement.tensor_flops > 0) return sum(measurement.scalar_flops, measurement.tensor_flops);
  const bool is_scalar = measurement.tensor_instructions == absent
                             ? use == TensorCoreUse::no
                             : measurement.tensor_instructions == 0 && use != TensorCoreUse::yes;
  return is_scalar ? measurement.scalar_flops : absent;
}

MeasuredWork work_of(const CallTable& table, LaunchId id) {
  const Activity& activity = table.trace.activities[id];
  const Launch& launch = table.launches[id];
  if (activity.is_transfer()) return {0, table.call_of(id).cost() && launch.work == Work() ? 0 : absent};
  if (activity.measurement == absent) return {};
  const Measurement& measurement = table.trace.measurements[activity.measurement];
  return {flops_of(measurement, launch.tensor_core), measurement.dram_bytes};
}

}  // namespace

Measurements::Measurements(const CallTable& table) {
  if (table.trace.measurements.empty()) return;
  calls_.assign(table.calls.size(), {0, 0});
  for (const LaunchId id : table.launches.ids()) {
    const MeasuredWork work = launches_.emplace_back(work_of(table, id));
    MeasuredWork& of_call = calls_[table.launches[id].call];
    of_call = {sum(of_call.flops, work.flops), sum(of_call.bytes, work.bytes)};
  }
}

}  // namespace kprof
