#pragma once

#include "core/copy_kind.h"
#include "ops/cost.h"

namespace kprof {

/// The device's memory traffic for a memcpy or memset of `size` bytes. Only a copy within the device both
/// reads and writes its memory.
inline Work transfer_work(CopyDirection direction, Count size) {
  return {0, direction == CopyDirection::within_device ? 2 * size : size};
}

/// The cost of a call that does nothing but such transfers, `size` bytes in all.
inline Cost transfer_cost(Count size, Work work, CopyDirection direction) {
  const bool stays = direction == CopyDirection::none || direction == CopyDirection::within_device;
  return {.work = work, .problem = Copy{direction, size.value()}, .leaves_device = !stays};
}

}  // namespace kprof
