#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kprof {

/// The first library in this process whose file name starts with `prefix`.
std::optional<std::filesystem::path> loaded_library(std::string_view prefix);

/// The file that `address` was loaded from, spelled as the loader knows it. Empty if there is none.
std::filesystem::path library_at(const void* address);

/// Why the last dlopen or dlsym failed.
std::string loader_error();

/// Null if `library` has no such function.
template <typename Function>
Function* find_function(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// Declares a member that points to a function of the member `library`. A header's macros for versions apply.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KPROF_QUOTED(text) #text
#define KPROF_IMPORT(member, function) \
  decltype(&function) member = library.require<decltype(function)>(KPROF_QUOTED(function))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace kprof
