#pragma once

#include <string>
#include <string_view>

namespace kprof {

/// A kernel's name taken apart. The views point into the text that was parsed.
struct KernelName {
  std::string_view full;

  /// The qualified name, without return type, anonymous namespaces, template arguments or parameters. For a
  /// launcher such as `cutlass::Kernel2<X>`, it is the name of X.
  std::string function;

  /// The text of `function`'s template arguments. In a mangled name it runs on to the end.
  std::string_view arguments;

  bool mangled = false;
};

/// Reads Kineto's, Nsight's and mangled spellings, whole or cut short, in linear time. It does not call the
/// demangler, which refuses the longest CUTLASS names.
KernelName parse_kernel_name(std::string_view full);

/// Removes `arguments` up to the end of the next qualified name in it, and returns that name. Built-in types
/// and values are passed over. Empty when no name is left.
std::string take_name(std::string_view& arguments, bool mangled);

/// What follows the last "::".
std::string_view unqualified(std::string_view name);

}  // namespace kprof
