#pragma once

#include <optional>
#include <string_view>

#include "core/op_call.h"

namespace kprof {

/// Reads the "args" of kprof's own marker. Nothing if it is no JSON array; an item that makes no sense is
/// Unrecorded, so that the others keep their places.
std::optional<Arguments> decode_kprof_arguments(std::string_view json);

}  // namespace kprof
