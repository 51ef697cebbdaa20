#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>

#include "core/error.h"
#include "os/libraries.h"

namespace kprof {

/// Something that must be installed is not. No other input would help.
class MissingTool : public Error {
 public:
  std::string problem;
  std::string remedy;  ///< Empty if none is known.

  explicit MissingTool(const std::string& what_is_wrong, std::string_view how_to_fix_it = {})
      : Error("{}{}{}", what_is_wrong, how_to_fix_it.empty() ? "" : ". ", how_to_fix_it),
        problem(what_is_wrong),
        remedy(how_to_fix_it) {}
};

/// A library that is loaded when it is first needed, and stays. So kprof builds and runs without it.
class VendorLibrary {
 public:
  /// It is the file that `variable` names. Or else it is the first of `files` where kprof is installed, in
  /// the active Python environment, in a CUDA toolkit or on the loader's path. Throws MissingTool, whose
  /// message ends in `remedy`.
  VendorLibrary(std::string name, std::initializer_list<const char*> files, const char* variable,
                std::string_view remedy);

  template <typename Function>
  Function* require(const char* function) const {
    if (auto* found = find_function<Function>(handle_, function)) return found;
    throw MissingTool(
        fmt::format("{} has no {}, so kprof cannot use it as {}", path_.string(), function, name_));
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::string name_;
  std::filesystem::path path_;
  void* handle_ = nullptr;
};

}  // namespace kprof

// Declares a member that points to a function of the member `library`. A header's macros for versions apply.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KPROF_QUOTED(text) #text
#define KPROF_IMPORT(member, function) \
  decltype(&function) member = library.require<decltype(function)>(KPROF_QUOTED(function))
// NOLINTEND(bugprone-macro-parentheses)
