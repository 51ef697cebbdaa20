#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/op_call.h"

namespace kprof {

/// Arguments as an exported database holds them: JSON that gives back exactly the same.
std::string stored_text(const Arguments& arguments);

/// Nothing if the text makes no sense.
std::optional<Arguments> parse_stored_arguments(std::string_view text);

}  // namespace kprof
