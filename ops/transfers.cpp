#include "ops/transfers.h"

#include <fmt/core.h>

#include "core/text.h"

namespace kprof {

Work transfer_work(std::string_view name, Count size) {
  const bool is_within_device = contains(name, "DtoD") || contains(name, "DeviceToDevice");
  return {0, is_within_device ? 2 * size : size};
}

Cost transfer_cost(Count size, Work work) { return {work, fmt::format("size={}", size.value())}; }

}  // namespace kprof
