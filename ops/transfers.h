#pragma once

#include <string_view>

#include "ops/cost.h"

namespace kprof {

/// Transfers are named as in "Memcpy HtoD (Pinned -> Device)".
bool is_copy_within_device(std::string_view name);

/// The device's memory traffic for a memcpy or memset of `size` bytes. Only a copy within the device both
/// reads and writes its memory.
Work transfer_work(std::string_view name, Count size);

/// The cost of a call that does nothing but such transfers, `size` bytes in all.
Cost transfer_cost(Count size, Work work, bool leaves_device);

}  // namespace kprof
