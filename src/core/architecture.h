#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace kprof {

enum class Vendor : std::uint8_t { unknown, nvidia, amd };

/// A GPU's instruction set. The numbers mean nothing without the vendor: an H100 and an MI250 are both 9.0.
struct Architecture {
  Vendor vendor = Vendor::unknown;
  int major = 0;  ///< Zero when the trace does not tell.
  int minor = 0;

  friend std::strong_ordering operator<=>(const Architecture&, const Architecture&) = default;
};

/// "sm_90" or "gfx94x" (traces omit AMD's last digit). Empty when unknown.
std::string name_of(Architecture architecture);

}  // namespace kprof
