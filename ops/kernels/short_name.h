#pragma once

#include <string>
#include <string_view>

namespace kprof {

/// The telling part of a kernel's name, for tables: no return type, namespaces or parameters, and of the
/// template arguments only the one that says what a generic wrapper (CUTLASS, elementwise) runs.
std::string short_kernel_name(std::string_view name);

}  // namespace kprof
