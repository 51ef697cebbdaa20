#include "os/cuda_libraries.h"

namespace kprof {

VendorLibrary load_driver() {
  return {"NVIDIA's driver",
          {"libcuda.so.1"},
          "KPROF_CUDA_DRIVER",
          "Without a GPU, use --target cpu, or kprof eval --emulate."};
}

int driver_major_version() try {
  int version = 0;
  return load_driver().require<int(int*)>("cuDriverGetVersion")(&version) == 0 ? version / 1000 : 0;
} catch (const MissingTool&) {
  return 0;
}

VendorLibrary load_cuda_library(std::string name, std::string_view stem, const char* variable,
                                std::string_view package) {
  const bool needs_12 = driver_major_version() == 12;
  const std::string first = fmt::format("lib{}.so.{}", stem, needs_12 ? 12 : 13);
  const std::string second = fmt::format("lib{}.so.{}", stem, needs_12 ? 13 : 12);
  return {std::move(name),
          {first.c_str(), second.c_str()},
          variable,
          fmt::format("It comes with the CUDA toolkit, or with: pip install {}{}.", package,
                      needs_12 ? "-cu12" : "")};
}

}  // namespace kprof
