#pragma once

#include <sched.h>

namespace kprof {

/// The cores that this process may run on.
inline unsigned available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace kprof
