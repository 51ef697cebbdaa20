#include "core/architecture.h"

#include <fmt/core.h>

namespace kprof {

std::string name_of(Architecture architecture) {
  const auto [vendor, major, minor] = architecture;
  if (vendor == Vendor::unknown || major == 0) return "";
  return vendor == Vendor::amd ? fmt::format("gfx{}{}x", major, minor) : fmt::format("sm_{}{}", major, minor);
}

}  // namespace kprof
