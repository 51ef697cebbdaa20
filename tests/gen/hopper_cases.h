#pragma once

#include "tests/gen/cases.h"

namespace kprof::gen {

struct HopperCase {
  const char* name;
  std::string text;
  const char* schedule;  ///< Besides loop=wgmma.
  const char* mark;      ///< What its source must have, so that it tests what its name says.

  Kernel kernel() const { return kernel_of(text, "sm_90a", std::string("loop=wgmma,") + schedule); }
};
inline std::ostream& operator<<(std::ostream& out, const HopperCase& each) { return out << each.name; }

/// Small ragged problems that reach each way in which the wgmma loop loads, shares and stores.
std::vector<HopperCase> hopper_cases();

/// A product or a convolution that TMA can take, with any of its wgmma schedules.
Kernel draw_hopper_kernel(std::mt19937& random);

}  // namespace kprof::gen
