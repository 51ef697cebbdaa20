#include "ops/transfers.h"

#include <fmt/core.h>

#include "core/text.h"

namespace kprof {

bool is_copy_within_device(std::string_view name) {
  return contains(name, "DtoD") || contains(name, "DeviceToDevice");
}

Work transfer_work(std::string_view name, Count size) {
  return {0, is_copy_within_device(name) ? 2 * size : size};
}

Cost transfer_cost(Count size, Work work, bool leaves_device) {
  return {.work = work, .params = fmt::format("size={}", size.value()), .leaves_device = leaves_device};
}

}  // namespace kprof
