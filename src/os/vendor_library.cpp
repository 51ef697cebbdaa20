#include "os/vendor_library.h"

#include <link.h>

#include "os/environment.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> children_of(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator(folder, missing), fs::directory_iterator()};
}

/// What holds the folder bin that this program is in. Empty if it is not installed.
fs::path own_prefix() {
  std::error_code unknown;
  const fs::path programs = fs::read_symlink("/proc/self/exe", unknown).parent_path();
  return programs.filename() == "bin" ? programs.parent_path() : fs::path();
}

/// Where pip may have put packages under a prefix. With --target, that is the prefix itself.
std::vector<fs::path> package_folders(const fs::path& prefix) {
  std::vector<fs::path> folders{prefix};
  for (const char* libraries : {"lib", "lib64"}) {
    for (const fs::path& python : children_of(prefix / libraries)) {
      if (python.filename().native().starts_with("python"))
        folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  return folders;
}

/// An empty path leaves the search to the loader.
std::vector<fs::path> likely_folders() {
  std::vector<fs::path> folders;
  for (const fs::path& prefix : std::initializer_list<fs::path>{
           own_prefix(), environment_value("VIRTUAL_ENV"), environment_value("CONDA_PREFIX")}) {
    if (!prefix.is_absolute()) continue;
    folders.push_back(prefix / "lib");
    for (const fs::path& packages : package_folders(prefix)) {
      for (const fs::path& package : children_of(packages / "nvidia")) folders.push_back(package / "lib");
    }
  }
  for (const fs::path toolkit : {environment_value("CUDA_HOME"), environment_value("CUDA_PATH")}) {
    if (toolkit.is_absolute()) folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64"});
  return folders;
}

}  // namespace

VendorLibrary::VendorLibrary(std::string name, std::initializer_list<const char*> files, const char* variable,
                             std::string_view remedy)
    : name_(std::move(name)) {
  const auto load = [&](const fs::path& path) {
    if (!handle_) handle_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  };
  if (const fs::path chosen = environment_value(variable); !chosen.empty()) {
    load(chosen);
    if (!handle_)
      throw MissingTool(fmt::format("{} does not load from {}: {}", name_, variable, loader_error()), remedy);
  }
  for (const char* file : files) {
    for (const fs::path& folder : likely_folders()) load(folder / file);
  }
  if (!handle_) {
    throw MissingTool(fmt::format("{} ({}) was not found", name_, *files.begin()),
                      fmt::format("{} If you have it elsewhere, set {} to its path.", remedy, variable));
  }
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) path_ = map->l_name;
}

VendorLibrary load_driver() {
  constexpr std::string_view remedy = "Without a GPU, use --target cpu, or kprof eval --emulate.";
  return {"NVIDIA's driver", {"libcuda.so.1"}, "KPROF_CUDA_DRIVER", remedy};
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
  const std::string remedy = fmt::format("It comes with the CUDA toolkit, or with: pip install {}{}.",
                                         package, needs_12 ? "-cu12" : "");
  return {std::move(name), {first.c_str(), second.c_str()}, variable, remedy};
}

}  // namespace kprof
