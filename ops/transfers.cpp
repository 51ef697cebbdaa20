#include "ops/transfers.h"

#include "core/text.h"
#include "ops/params.h"

namespace kprof {

Work transfer_work(CopyDirection direction, Count size) {
  return {0, direction == CopyDirection::within_device ? 2 * size : size};
}

Cost transfer_cost(Count size, Work work, CopyDirection direction) {
  const bool stays = direction == CopyDirection::none || direction == CopyDirection::within_device;
  return with_text({.work = work, .problem = Copy{direction, size.value()}, .leaves_device = !stays});
}

std::string_view direction_of_copy(std::string_view name) {
  for (const std::string_view direction : {"DtoD", "HtoD", "DtoH", "PtoP"}) {
    if (contains(name, direction)) return direction;
  }
  if (contains(name, "DeviceToDevice")) return "DtoD";
  return contains(name, "emset") || contains(name, "Fill") ? "" : "other";
}

Work transfer_work(std::string_view name, Count size) {
  return {0, direction_of_copy(name) == "DtoD" ? 2 * size : size};
}

Cost transfer_cost(Count size, Work work, std::string_view direction) {
  using enum CopyDirection;
  for (const CopyDirection each : {none, within_device, to_device, to_host, peer}) {
    if (name_of(each) == direction) return transfer_cost(size, work, each);
  }
  return transfer_cost(size, work, other);
}

}  // namespace kprof
