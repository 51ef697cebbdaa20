#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "aggregate/filter.h"
#include "core/merge.h"

namespace kprof {

/// What a piece of work is called. All but the type and the kernel are the same in any format, on any GPU.
struct WorkName {
  std::string op_class;  ///< A kernel's short name, if it has no op.
  std::string params;    ///< Only the sizes: without the type and the transpositions.
  std::string direction;
  std::string module;
  std::string family;
  std::string kernel;  ///< Its short name.
  std::string dtype;
  KPROF_FIELDS(op_class, params, direction, module, family, kernel, dtype)

  friend std::strong_ordering operator<=>(const WorkName&, const WorkName&) = default;
};

struct StepCost {
  std::map<std::int64_t, Total> duration_by_step;  ///< Over all devices.
  Total calls = 0;                                 ///< That begin with this kernel.
  Total launches = 0;
  KPROF_FIELDS(duration_by_step, calls, launches)

  Total duration() const;
};

/// The time of each piece of work in each of the steps that per-step figures rest on.
struct StepCosts {
  std::map<WorkName, StepCost> by_name;
  KPROF_FIELDS(by_name)

  void add(const Selection& selection);
};

}  // namespace kprof
