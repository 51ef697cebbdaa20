#pragma once

#include <string>
#include <system_error>

namespace kprof {

/// The system's words for an `errno`.
inline std::string system_message(int error) { return std::generic_category().message(error); }

}  // namespace kprof
