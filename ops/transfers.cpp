#include "ops/transfers.h"

#include <fmt/core.h>

#include "core/text.h"

namespace kprof {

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
  return {.work = work,
          .params = fmt::format("{}{}{}size={}", direction.empty() ? "" : "copy=", direction,
                                direction.empty() ? "" : ",", size.value()),
          .leaves_device = !direction.empty() && direction != "DtoD"};
}

}  // namespace kprof
