#pragma once

#include <string>
#include <string_view>

#include "os/vendor_library.h"

namespace kprof {

/// Throws MissingTool. Loading it does not start it, so the process can still fork.
VendorLibrary load_driver();

/// The latest major version of CUDA that the driver runs. Zero without a driver.
int driver_major_version();

/// A library of CUDA 12 or 13, such as "nvrtc", whose wheel is `package`. Code of CUDA 13 does not run on a
/// driver for 12, so with such a driver it prefers version 12. Throws MissingTool.
VendorLibrary load_cuda_library(std::string name, std::string_view stem, const char* variable,
                                std::string_view package);

}  // namespace kprof
