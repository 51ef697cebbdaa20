#pragma once

#include <string>
#include <string_view>

#include "core/count.h"

// Figures as people read them: three digits and a unit. Prefixes are decimal, as on datasheets.

namespace kprof {

std::string human_duration(Total ns);  ///< "1.23 ms"
std::string human_bytes(Total bytes);  ///< "45.6 MB"
std::string human_flops(Total flops);  ///< "3.21 G"
std::string three_digits(double value);
std::string human_share(double share);  ///< "7.8%", and never "0.0%" or "100.0%" for what is not quite that
std::string human_count(Total count);   ///< "1,234"
std::string counted(Total count, std::string_view one, std::string_view many);  ///< "1 copy", "2 copies"

/// Zero if the whole is.
inline double share_of(Total part, Total whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace kprof
