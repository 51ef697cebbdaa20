#pragma once

#include <string>
#include <string_view>

#include "reports/table.h"

// Figures as people read them: three digits and a unit. Prefixes are decimal, as on datasheets.

namespace kprof {

std::string human_duration(Total ns);   ///< "1.23 ms"
std::string human_bytes(Total bytes);   ///< "45.6 MB"
std::string human_share(double share);  ///< "7.8%", and never "0.0%" or "100.0%" for what is not quite that
std::string human_count(Total count);   ///< "1,234"
std::string counted(Total count, std::string_view one, std::string_view many);  ///< "1 copy", "2 copies"

/// Safe to print on a terminal. An empty cell is "-".
std::string human_text(const Cell& cell, const Heading& heading);

/// An efficiency over 1 is never plain success. It gets a mark, and its table this note.
inline constexpr std::string_view excess_note =
    "! is above the device's limit; the column above_limit says why";
bool has_excess(const Table& table);

}  // namespace kprof
