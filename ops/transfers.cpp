#include "ops/transfers.h"

namespace kprof {

Work transfer_work(CopyDirection direction, Count size) {
  return {0, direction == CopyDirection::within_device ? 2 * size : size};
}

Cost transfer_cost(Count size, Work work, CopyDirection direction) {
  const bool stays = direction == CopyDirection::none || direction == CopyDirection::within_device;
  return {.work = work, .problem = Copy{direction, size.value()}, .leaves_device = !stays};
}

}  // namespace kprof
