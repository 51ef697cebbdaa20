#pragma once

#include <string_view>

namespace kprof {

/// A kernel's name without the ".kd" of its descriptor, which a demangler turns into " [clone .kd]".
std::string_view without_descriptor_suffix(std::string_view symbol);

/// The name that other formats give a copy: "Memcpy HtoD" for "MEMORY_COPY_HOST_TO_DEVICE" and for
/// "CopyHostToDevice". Only "Memcpy" if it tells no direction.
std::string_view copy_name(std::string_view operation);

}  // namespace kprof
