#include "record/cupti/cupti_search.h"

#include <vector>

#include "record/common/settings.h"

namespace kprof::record {
namespace {

namespace fs = std::filesystem;

/// An empty path leaves the search to the loader.
std::vector<fs::path> likely_folders() {
  const std::vector<std::string> wheels = split_list(environment_value(variable::wheels));
  std::vector<fs::path> folders(wheels.begin(), wheels.end());
  if (const auto runtime = loaded_library("libcudart")) {
    const fs::path beside = runtime->parent_path();
    folders.insert(folders.end(),
                   {beside, beside / "../../cuda_cupti/lib", beside / "../extras/CUPTI/lib64"});
  }
  for (const fs::path toolkit : {environment_value("CUDA_HOME"), environment_value("CUDA_PATH"),
                                 std::string_view("/usr/local/cuda")}) {
    if (!toolkit.empty())
      folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib", toolkit / "extras/CUPTI/lib64"});
  }
  folders.emplace_back();
  return folders;
}

std::optional<FoundCupti> load(const fs::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle) return std::nullopt;
  const void* version = dlsym(handle, "cuptiGetVersion");
  if (!version) throw Error("{} is not CUPTI", path.string());
  return FoundCupti{handle, library_at(version).lexically_normal()};
}

}  // namespace

FoundCupti find_cupti() {
  const fs::path chosen = loaded_library("libcupti").value_or(environment_value(variable::cupti));
  if (!chosen.empty()) {
    if (auto cupti = load(chosen)) return *cupti;
    throw Error("CUPTI does not load: {}", loader_error());
  }
  // A driver that runs CUDA 12 may be too old for CUPTI 13.
  const bool prefers_12 = loaded_library("libcudart.so.12").has_value();
  const std::vector<fs::path> folders = likely_folders();
  for (const fs::path& folder : prefers_12 ? folders : std::vector<fs::path>()) {
    if (auto cupti = load(folder / "libcupti.so.12")) return *cupti;
  }
  for (const fs::path& folder : folders) {
    for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
      if (auto cupti = load(folder / name)) return *cupti;
    }
  }
  throw Error("libcupti.so.13 and libcupti.so.12 were not found (set {} to the path of one)",
              variable::cupti);
}

}  // namespace kprof::record
