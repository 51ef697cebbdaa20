#pragma once

#include "gen/reference/array.h"
#include "tests/gen/cases.h"

namespace kprof::gen {

/// A tiny kernel around one instruction. See intrinsic_probes.cuh.
struct Probe {
  const char* name;
  int least_sm;
  Type type;
  const char* call;
  TensorMap map = {};
  int blocks = 1, cluster = 1;

  Kernel kernel(const Target& target) const;

  /// What its threads got, from the same inputs on any device.
  Array result_on(Device& device, const Kernel& kernel) const;
};

std::span<const Probe> all_probes();

}  // namespace kprof::gen
