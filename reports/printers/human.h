#pragma once

#include <string>
#include <string_view>

#include "core/units.h"
#include "reports/table.h"

namespace kprof {

/// Safe to print on a terminal. An empty cell is "-".
std::string human_text(const Cell& cell, const Heading& heading);

/// An efficiency over 1 is never plain success. It gets a mark, and its table this note.
inline constexpr std::string_view excess_note =
    "! is above the device's limit; the column above_limit says why";
bool has_excess(const Table& table);

/// The message, after the name of its file if it has one.
std::string human_text(const Warning& warning);

}  // namespace kprof
