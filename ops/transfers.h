#pragma once

#include "core/copy_kind.h"
#include "ops/cost.h"

namespace kprof {

/// The device's memory traffic for a memcpy or memset of `size` bytes. Only a copy within the device both
/// reads and writes its memory.
Work transfer_work(CopyDirection direction, Count size);

/// The cost of a call that does nothing but such transfers, `size` bytes in all.
Cost transfer_cost(Count size, Work work, CopyDirection direction);

}  // namespace kprof
