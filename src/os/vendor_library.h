#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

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

/// Throws MissingTool. Loading it does not start it, so the process can still fork.
VendorLibrary load_driver();

/// The latest major version of CUDA that the driver runs. Zero without a driver.
int driver_major_version();

/// A library of CUDA 12 or 13, such as "nvrtc", whose wheel is `package`. Code of CUDA 13 does not run on a
/// driver for 12, so with such a driver it prefers version 12. Throws MissingTool.
VendorLibrary load_cuda_library(std::string name, std::string_view stem, const char* variable,
                                std::string_view package);

}  // namespace kprof
