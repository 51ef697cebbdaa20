#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "core/count.h"

namespace kprof {

using Triple = std::array<std::uint32_t, 3>;  ///< A grid or a block: "128,1,1".

/// A cell that holds `monostate` is unknown, or does not apply. Text is never empty.
using Cell = std::variant<std::monostate, Total, double, std::string_view, Triple>;

inline bool is_empty(const Cell& cell) { return std::holds_alternative<std::monostate>(cell); }
inline Cell text_cell(std::string_view text) { return text.empty() ? Cell() : text; }

}  // namespace kprof
